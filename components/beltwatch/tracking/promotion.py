"""Judges the candidates against the registered champion, and gives the best one its place."""

import shutil
from dataclasses import replace
from pathlib import Path

from beltwatch.common.files import read_json, write_json
from beltwatch.common.writing import copy_folder, replacing_folder
from beltwatch.config.workspace import FLOAT
from beltwatch.data.frames import FrameSet
from beltwatch.evaluation.gate import Evidence, beats_champion, judge
from beltwatch.evaluation.gate_scores import score_for_gate
from beltwatch.evaluation.outcome import Outcome
from beltwatch.evaluation.scores import Scores
from beltwatch.inference.bundle import (
    read_manifest,
    write_manifest,
)
from beltwatch.inference.detector import Detector
from beltwatch.tracking import registry
from beltwatch.tracking.runs import Runs


class Contest:
    """One run of the gate. `scoring_key` changes whenever the champion's scores might."""

    def __init__(
        self, runs: Runs, candidates: dict[str, Evidence], test_set: FrameSet, scoring_key: str
    ) -> None:
        self._workspace, self._candidates = runs.workspace, candidates
        self._rules = runs.workspace.params.gate
        self.version = registry.champion_version(runs.client)
        # A candidate with the champion's very weights is the champion, and has nothing to beat.
        self.twins = [name for name in candidates if self.version and self._is_twin(name)]
        self.champion: Evidence | None = None
        if self.version and len(self.twins) < len(candidates):
            self.champion = self._score_champion(test_set, scoring_key)
        self.verdicts = {
            name: judge(evidence, None if name in self.twins else self.champion, self._rules)
            for name, evidence in candidates.items()
        }

    def write_bundle(self, name: str) -> Path:
        """Puts the candidate's bundle in models/, with its verdict."""
        source = self._workspace.work(name).bundle
        target = self._workspace.models / name
        with replacing_folder(target) as bundle:
            shutil.copytree(source, bundle, dirs_exist_ok=True, ignore=lambda *_: [FLOAT])
            write_manifest(bundle, replace(read_manifest(source), verdict=self.verdicts[name]))
        return target

    def promote_best(self, run_ids: dict[str, str], parent_run_id: str) -> Outcome:
        """After `write_bundle` of each. It leaves the standing champion in models/champion."""
        allowed = [name for name, verdict in self.verdicts.items() if verdict.status != "refused"]
        ranked = sorted(allowed, key=lambda name: -self._candidates[name].worst_map50)
        promoted = next(filter(self._is_improvement, ranked), None)
        if promoted:
            bundle = self._workspace.models / promoted
            self.version = registry.promote(self._workspace, bundle, run_ids[promoted])
        if self.version:
            copy_folder(self._registered(), self._workspace.champion)
        winner = promoted or next(iter(ranked), None)
        return Outcome(self.verdicts, winner, bool(promoted), self.version, parent_run_id)

    def _registered(self) -> Path:
        return registry.download(self._workspace, f"models:/{registry.MODEL_NAME}/{self.version}")

    def _is_twin(self, name: str) -> bool:
        ours = read_manifest(self._workspace.work(name).bundle)
        theirs = read_manifest(self._registered())
        return (ours.model_id, ours.view) == (theirs.model_id, theirs.view)

    def _is_improvement(self, name: str) -> bool:
        if name in self.twins:  # new thresholds, or newly proved
            return read_manifest(self._workspace.models / name) != read_manifest(self._registered())
        if self.champion is None:
            return True
        return beats_champion(self._candidates[name], self.champion, self._rules)

    def _score_champion(self, test_set: FrameSet, key: str) -> Evidence:
        """On today's test frames, with today's code."""
        bundle = self._registered()
        remembered = bundle.parent / f"scores-{key}.json"
        if not remembered.exists():
            scores = score_for_gate(self._workspace, Detector(bundle, threads=1), test_set)
            write_json(remembered, scores, indent=None)
        return Evidence(read_json(Scores, remembered), licence=read_manifest(bundle).licence)
