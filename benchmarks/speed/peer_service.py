"""YOLO26n in a plain BentoML service."""

import json
import os

import bentoml
from PIL.Image import Image

from speed.peer import model


@bentoml.service(workers=int(os.environ["PEER_WORKERS"]), logging={"access": {"enabled": False}})
class Peer:
    def __init__(self) -> None:
        if int(os.environ["PEER_WORKERS"]) > 1:  # a core each, or their threads would fight
            cores = sorted(os.sched_getaffinity(0))
            core = cores[(bentoml.server_context.worker_index or 1) - 1]
            for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
                os.sched_setaffinity(int(thread), {core})
        self.network = model(os.environ["PEER_MODEL"])

    @bentoml.api
    def detect(self, image: Image) -> list[dict]:
        [found] = self.network(image, imgsz=320, verbose=False)
        return json.loads(json.dumps(found.summary()))
