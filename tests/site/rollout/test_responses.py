"""Which of two models does less."""

from beltwatch.monitoring.rules import FromSize
from beltwatch.site.rollout.responses import Case, Response, Source, weakness

RULES = {"wood": "log", "lump": FromSize(stop_from_mm=300, warn_from_mm=100)}
IRON, WOOD, UNSEEN = Response("stop", "iron_bar"), Response("log", "wood"), Response()


def cases(count, label, old, new, source=Source.CONFIRMED):
    return [Case.of(source, label, RULES, old, new)] * count


def test_much_wood_does_not_make_up_for_a_little_iron():
    shown = cases(50, "wood", WOOD, WOOD) + cases(2, "iron_bar", IRON, WOOD)
    assert "of 2 confirmed alarms (iron_bar)" in weakness(shown, 0.9, 0)


def test_a_true_mark_on_wood_does_not_excuse_unmarked_iron():
    shown = cases(1, "wood", WOOD, WOOD) + cases(3, "iron_bar", IRON, UNSEEN, Source.UNMARKED)
    assert "mark them so" in weakness(shown, 0.9, 2)
    assert weakness(shown, 0.9, 3) is None


def test_a_model_may_correct_a_stop_that_the_rules_do_not_ask_for():
    assert weakness(cases(1, "wood", IRON, WOOD, Source.RIDDEN), 0.9, 0) is None


def test_a_shorter_box_that_changes_the_action_is_a_loss():
    whole, half = Response("stop", "lump", 400), Response("warn", "lump", 200)
    assert "would only warn" in weakness(cases(1, "lump", whole, half), 0.9, 0)
    assert weakness(cases(1, "lump", half, whole), 0.9, 0) is None
