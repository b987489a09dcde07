# Every setting of the pipeline. Change one and run `dvc repro`: only what it affects runs again.
format_version: 1

data:
  # Every other labelled camera is unseen: it only judges. `beltwatch add` fills in the first.
  train_cameras: []

# Shares for frames that come without a split. `beltwatch add` applies them once, to new frames.
split:
  val: 0.15
  test: 0.15

augment:
  seed: 0
  mvda:                   # the CAFOD paper's ranges, each multiplied by strength
    strength: 0.5
    perspective: 0.001    # per pixel of a 640-pixel frame
    shear_degrees: 10
    rotation_degrees: 15
    translation: 0.1
  flip: true              # along and across the belt
  stretch: 1.35           # the most that each axis is scaled; 1 is off
  balance: 0.5            # how much more often rare classes' frames come; 0 is off
  # The chance, for each picture, of:
  quarter_turn: 0.15
  squeeze: 0.3            # the load fills only one end of the view, as under a loose polygon
  paste: 0.5              # an object from another frame
  clutter: 0.4            # rollers, posts and cables beside the belt
  grey: 0.5
  degrade: 0.5            # blur and noise that grow towards one end
  overlay: 0.15           # burned-in text or glare
  mosaic: 0.0             # crops of eight frames in one picture

# Any number, under any names. docs/training.md lists every key.
candidates:
  cafod:
    detector: cafod
    epochs: 28
    max_minutes: null     # finish the schedule within this time, even on a slow machine
    weights: imagenet     # or a local .safetensors file, or null for none
    view:
      mode: belt          # the belt, rectified; or `frame` for the whole frame, as in the papers
      width: 288
      height: 192
  yolo:
    detector: yolo
    model: yolo26n.yaml   # any Ultralytics detector; a .pt file starts from its weights
    epochs: 20

thresholds:
  beta: 1.0               # each class's threshold has the best F-beta on val; above 1 favours recall

output:
  measure: false          # add each object's centre and size to what the model answers

proof:
  leave_one_camera_out: false  # train once more per training camera, to score it as unseen

gate:
  min_map50: 0.2          # on every camera, so on the worst unseen one too
  critical_classes: []    # each needs min_critical_recall on every camera
  min_critical_recall: 0.5
  max_latency_ms: 150     # image bytes to boxes, on one core of this machine
  max_regression: 0.0     # mAP50 that a camera may lose to the champion, beyond noise
  max_int8_loss: 0.01     # mAP50 that a camera may lose to a candidate's `int8: true`
  forbidden_licences: []  # [AGPL] refuses every model trained with Ultralytics
  # On each camera that has clips (`beltwatch add-clips`):
  max_missed_share: 0.05  # of the objects that pass
  max_false_alarms_per_hour: 1

tracking:
  uri: null               # an MLflow server; null is MLFLOW_TRACKING_URI, or else mlflow.db here
  experiment: beltwatch

# Where flows run; see docs/machines.md. After a change, run `beltwatch down` and `beltwatch up`.
workers:
  prefect_url: null       # a Prefect server; null starts one here
  cpu_pool: cpu
  gpu_pool: gpu           # may be a pool of any type, such as Kubernetes
  git_remote: null        # such as origin: training workers clone it; null shares this folder
  schedule: "0 2 * * *"   # in UTC: when to retrain if a camera's data has changed; null is never
  branch: null            # the remote's branch whose data that follows; null is this folder's
