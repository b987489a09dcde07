# The pipeline. Settings are in params.yaml; `beltwatch stage` runs one stage's plain function.
stages:
  check:
    desc: Checks params.yaml, and hashes the installed code that each stage depends on.
    cmd: beltwatch stage check
    always_changed: true
    outs:
      - .beltwatch/code: {cache: false, persist: true}

  ingest:
    cmd: beltwatch stage ingest
    deps: [.beltwatch/code/ingest, cameras]
    params: [data]
    outs: [data/train.json, data/val.json, data/test.json]

  augment:
    foreach: ${candidates}
    do:
      cmd: beltwatch stage augment ${key}
      deps: [.beltwatch/code/augment, data/train.json]
      params:
        - augment
        - candidates.${key}
      outs:
        - work/${key}/plan.npy
        - reports/augment/${key}.jpg

  train:
    foreach: ${candidates}
    do:
      cmd: beltwatch stage train ${key}
      deps:
        - .beltwatch/code/train-${item.detector}
        - .beltwatch/code/weights-${key}
        - data/train.json
        - data/val.json
        - work/${key}/plan.npy
      params:
        - augment
        - candidates.${key}
      outs:
        - work/${key}/trained

  export:
    foreach: ${candidates}
    do:
      cmd: beltwatch stage export ${key}
      deps:
        - .beltwatch/code/export
        - data/val.json
        - work/${key}/trained
      params: [thresholds]
      outs:
        - work/${key}/bundle
        - work/${key}/anatomy.json

  evaluate:
    foreach: ${candidates}
    do:
      cmd: beltwatch stage evaluate ${key}
      deps:
        - .beltwatch/code/evaluate
        - data/test.json
        - work/${key}/bundle
      outs:
        - work/${key}/scores.json
        - work/${key}/detections.jpg

  leave_out:
    foreach: ${candidates}
    do:
      cmd: beltwatch stage leave_out ${key}
      deps:
        - .beltwatch/code/evaluate
        - data/test.json
        - work/${key}/bundle
      params: [proof]
      outs:
        - work/${key}/folds.json

  # These two change the registry and BentoML's store, so they are never replayed from the cache.
  gate:
    cmd: beltwatch stage gate
    deps: [.beltwatch/code/gate, data/test.json, work]
    params: [candidates, gate, tracking]
    outs:
      - models: {cache: false, persist: true}
      - reports/report.md: {cache: false}
      - reports/report.html: {cache: false}
      - reports/plots: {cache: false}
      - reports/verdict.json: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  package:
    cmd: beltwatch stage package
    deps: [.beltwatch/code/package, models, reports/verdict.json]
    outs:
      - dist: {cache: false, persist: true}
      - reports/package.json: {cache: false}

plots:
  - reports/plots/loss: {x: epoch, y: [train, val], y_label: loss}
  - reports/plots/precision_recall: {x: recall, y: precision}
  - reports/plots/confusion: {template: confusion, x: labelled, y: found}
