"""Receivers and brokers that do not take what they are sent."""

import contextlib
import select
import socket
import socketserver
import threading

import httpx
import psutil
import pytest

from beltwatch.site.events import BeltEvent, StatusEvent
from beltwatch.site.outputs import broker, outbox
from beltwatch.site.outputs import webhook as webhooks
from beltwatch.site.outputs.courier import Courier, NotDeliveredError, RejectedError
from beltwatch.site.outputs.mqtt import MqttOutput
from beltwatch.site.outputs.outbox import Outbox
from beltwatch.site.settings import Mqtt, Webhook
from support.commands import call
from support.rig import until
from support.sockets import read_to_end

STATUS = StatusEvent(
    healthy=True, stop=False, warning=False, heartbeat=0, storage_ok=True, cameras={}
)


def event(camera="a", corners=0):
    return BeltEvent(camera=camera, points=[(0, 0)] * corners)


def watch(rig, painted, **outputs):
    camera = {"source": painted / "clip.mp4", "belt": painted / "belt.json", "loop": True}
    rig.write_site(model=painted / "model", cameras={"a": camera}, **outputs)
    rig.watch()


def of_type(kind, events):
    return [each for each in list(events) if each["type"] == kind]


@pytest.fixture
def courier_with(webhook):
    """Gives a courier to the webhook, and the ids that it is done with."""
    output = webhooks.WebhookOutput(Webhook(url=webhook.url))
    couriers, done = [], []

    def make(left_over):
        couriers.append(Courier(output, left_over, lambda _, id: done.append(id), lambda: STATUS))
        return couriers[-1], done

    yield make
    for courier in couriers:
        courier.finish(deadline=0)
        courier.join()


@pytest.mark.parametrize("status", [400, 500])
def test_a_rejected_event_holds_up_no_alarm_and_stays_in_view(rig, painted, webhook, status):
    webhook.answer = lambda event: (status if event["type"] == "health" else 200, {})
    watch(rig, painted, webhooks=[{"url": webhook.url}])
    [first, *_] = until(lambda: of_type("health", webhook.tries))
    until(lambda: any(each["at"] > first["at"] for each in of_type("alarm", webhook.events)), 60)

    def repeats():
        return [each["at"] for each in list(webhook.tries) if each["id"] == first["id"]]

    until(lambda: len(repeats()) >= 3)
    assert repeats()[2] - repeats()[0] >= 3 * outbox.FIRST_PAUSE_SECONDS
    [output] = rig.status()["outputs"]
    assert output["waiting"] and output["fault"] == f"HTTP {status}"
    webhook.answer = lambda _: (200, {})
    until(lambda: first["id"] in [each["id"] for each in of_type("health", webhook.events)])
    until(lambda: not rig.status()["outputs"][0]["fault"])


def test_nothing_is_sent_before_retry_after(rig, painted, webhook):
    webhook.answer = lambda _: (200, {}) if webhook.tries else (429, {"Retry-After": "3"})
    watch(rig, painted, webhooks=[{"url": webhook.url}])
    until(lambda: of_type("alarm", webhook.events))
    assert webhook.tries[1]["at"] - webhook.tries[0]["at"] >= 3


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("Fri, 31 Dec 1999 23:59:59 GMT", 59),
        ("Friday, 31-Dec-99 23:59:59 GMT", 59),
        ("Fri Dec 31 23:59:59 1999", 59),
        ("Fri, 31 Dec 1999 23:00:00 GMT", 0),
        ("9" * 5000, webhooks.LONGEST_ASKED_SECONDS),
        *[(wrong, 0) for wrong in ("", "-5", "nan", "soon", "Fri, 99 Dec 1999 23:59:59 GMT")],
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_read_in_each_form(value, seconds):
    headers = httpx.Headers({"Retry-After": value, "Date": "Fri, 31 Dec 1999 23:59:00 GMT"})
    assert webhooks.asked_pause(headers) == seconds


def test_after_a_restart_old_rejections_do_not_go_before_a_new_event(webhook, courier_with):
    webhook.answer = lambda event: (422 if event["camera"] == "old" else 200, {})
    courier, done = courier_with([event("old") for _ in range(50)])
    courier.put(event("new"))
    courier.start()
    until(lambda: done)
    assert [each["camera"] for each in webhook.tries[:2]] == ["old", "new"]


def test_an_outage_keeps_the_order(webhook, courier_with):
    webhook.answer = lambda _: (200 if len(webhook.tries) > 1 else 503, {})
    events = [event() for _ in range(4)]
    courier, done = courier_with(events[:2])
    for each in events[2:]:
        courier.put(each)
    courier.start()
    until(lambda: len(done) == 4)
    assert done == [each.id for each in events]


def test_repeats_slow_down_and_end():
    waiting = Outbox([event() for _ in range(3)])
    tries = []
    now = 0
    while len(waiting):
        while each := waiting.next(now):
            tries.append(now)
            waiting.reject(each, now, asked_pause=0)
        now += 1
    assert tries[:6] == [0, 0, 0, 1, 2, 3]
    assert len(set(tries[3:])) == len(tries[3:])
    assert tries[-1] - tries[-4] == outbox.LONGEST_PAUSE_SECONDS
    assert tries[-3] >= outbox.GIVE_UP_SECONDS


def test_a_rejections_retry_after_holds_back_only_that_event():
    first, second = event(), event()
    waiting = Outbox([first, second])
    waiting.reject(waiting.next(0), 0, asked_pause=90)
    waiting.confirm(waiting.next(0))
    assert (waiting.next(89), waiting.next(90)) == (None, first)


def test_an_event_is_not_given_up_in_silence(webhook, courier_with, monkeypatch, caplog):
    monkeypatch.setattr(outbox, "GIVE_UP_SECONDS", 0.5)
    webhook.answer = lambda event: (400 if event["camera"] == "old" else 200, {})
    unwanted, wanted = event("old"), event()
    courier, done = courier_with([unwanted])
    courier.start()
    until(lambda: done)
    courier.put(wanted)
    until(lambda: wanted.id in done)
    assert courier.fault == "1 given up"
    assert f"Gave up on the belt event {unwanted.id}" in caplog.text


def mqtt_at(port):
    return {"host": "127.0.0.1", "port": port}


def test_an_alarm_that_the_brokers_rules_refuse_waits_until_they_allow_it(rig, painted):
    rules = rig.folder / "acl"
    rules.write_text("topic read #\ntopic write beltwatch/site/status\n")
    rig.start_broker(f"acl_file {rules}")
    watch(rig, painted, mqtt=mqtt_at(rig.ports["mqtt"]))
    [alarm, *_] = until(lambda: rig.printed(type="alarm", action="stop"))
    until(lambda: rig.published(type="status", stop=True))
    [output] = rig.status()["outputs"]
    assert output["waiting"] and "Not authorized" in output["fault"]
    assert not rig.published(type="alarm")
    rig.kill("watch")
    rig.kill("broker")
    rig.start_broker()
    rig.watch()
    until(lambda: rig.published(id=alarm["id"]))


@pytest.mark.parametrize("limit", ["max_packet_size 2000", "message_size_limit 2000"])
def test_an_event_too_large_for_the_broker_holds_up_no_other(rig, limit):
    rig.start_broker(limit)
    output = MqttOutput(Mqtt(**mqtt_at(rig.ports["mqtt"])), "site")
    large, small = event(corners=1000), event()
    with pytest.raises(RejectedError):
        with contextlib.suppress(broker.HungUpError):
            output.send(large)
        output.send(large)
    output.send(small)
    until(lambda: rig.published(id=small.id))
    output.close()
    until(lambda: rig.published(type="status", online=False))


@contextlib.contextmanager
def refusing_mqtt_5(port, refusal, times):
    """A port in front of the broker, which meets version 5 as an older broker does.

    It sends the refusal and hangs up, or with None stays silent.
    """
    left = iter(range(times))

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            hello = self.request.recv(4096)
            if b"MQTT\x05" in hello and next(left, None) is not None:
                if refusal is None:
                    read_to_end(self.request)
                else:
                    self.request.sendall(refusal)
                return
            with socket.create_connection(("127.0.0.1", port)) as real:
                real.sendall(hello)
                other = {real: self.request, self.request: real}
                while data := (ready := select.select(other, [], [])[0][0]).recv(4096):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize(
    ("refusal", "times", "is_old"),
    [
        (b"\x20\x02\x00\x01", 9, True),
        (b"", 9, True),
        (None, 9, True),
        (None, 1, False),
        (b"", 1, False),
    ],
)
def test_only_an_old_broker_is_spoken_to_in_3_1_1(rig, caplog, refusal, times, is_old):
    rig.start_broker()
    with refusing_mqtt_5(rig.ports["mqtt"], refusal, times) as port:
        output = MqttOutput(Mqtt(**mqtt_at(port)), "site")
        sent = event()
        output.send(sent)
        until(lambda: rig.published(id=sent.id))
        output.close()
    assert ("only MQTT 3.1.1" in caplog.text) == is_old


def test_a_refused_login_is_named_and_its_repeats_keep_no_files(rig, painted):
    rig.start_broker("password_file /dev/null")
    settings = mqtt_at(rig.ports["mqtt"]) | {"username": "belt", "password": "hunter2"}
    output = MqttOutput(Mqtt(**settings), "site")
    before = psutil.Process().num_fds()
    for _ in range(40):
        with pytest.raises(NotDeliveredError, match="Not authorized"):
            output.send(event())
    until(lambda: psutil.Process().num_fds() < before + 20, 10)
    cameras = {"a": {"source": painted / "clip.mp4"}}
    rig.write_site(model=painted / "model", cameras=cameras, mqtt=settings)
    said = call(rig.folder, "beltwatch", "doctor", "site.yaml", status=1)
    assert "FIX  MQTT broker" in said and "Not authorized" in said and "hunter2" not in said
