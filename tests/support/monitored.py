"""Simulated video through a monitor, in this process."""

from itertools import groupby
from types import SimpleNamespace

import cv2
import numpy as np

from beltwatch.inference.belt import Belt
from beltwatch.inference.detections import Detections
from beltwatch.monitoring.alarms import Alarmer
from beltwatch.monitoring.monitor import Monitor
from beltwatch.simulate.recording import Traits, travel_of, write_recording
from beltwatch.simulate.scene import FRAME, Scene
from beltwatch.vision.video import Frame, VideoFile


class Script:
    """In place of a model: `boxes(index)` gives each frame's (label, xyxy) pairs."""

    manifest = SimpleNamespace(thresholds={"iron_bar": 0.5, "wood": 0.5})

    def __init__(self, boxes):
        self.boxes, self.index = boxes, -1

    def detect_shrunk(self, *_):
        self.index += 1
        rows = self.boxes(self.index)
        xyxy = np.array([box for _, box in rows], float).reshape(-1, 4)
        return Detections(xyxy, np.full(len(rows), 0.9), [label for label, _ in rows])


def belt_of(pose):
    return Belt.of(np.array(pose.belt, float), FRAME)


def filmed(pose, load, seconds, step, stops=()):
    travel = travel_of(seconds, step, stops)
    return [picture for picture, _ in Scene(pose).film_at(travel, np.random.default_rng(0), load)]


def encoded(path, pictures, pose, **traits):
    """As a real camera would give them."""
    write_recording(path, pictures, pose, Traits(**traits))
    return [frame.picture for frame in VideoFile(path)]


def at_ten_a_second(pictures):
    return [Frame(p, index / 10, arrived=1e9 + index / 10) for index, p in enumerate(pictures)]


def monitored(frames, belt, boxes=None, rules=None, **more):
    frames = frames if isinstance(frames[0], Frame) else at_ten_a_second(frames)
    alarmer = Alarmer(Script(boxes), rules=rules or {}) if boxes else None
    monitor = Monitor(belt, alarmer, **more)
    return [monitor.process(frame) for frame in frames]


def states(outcomes):
    return [state for state, _ in groupby(o.condition.state for o in outcomes if o.condition)]


def alarms(outcomes):
    return [alarm for outcome in outcomes for alarm in outcome.alarms]


def painted_on(pictures, boxes, colour=(120, 120, 120)):
    """Copies, with a crossed box wherever `boxes(index)` has one."""
    copies = [picture.copy() for picture in pictures]
    for index, picture in enumerate(copies):
        for _, box in boxes(index):
            left, top, right, bottom = map(round, box)
            cv2.rectangle(picture, (left, top), (right, bottom), colour, 5)
            cv2.line(picture, (left, top), (right, bottom), colour, 5)
    return copies
