"""`beltwatch predict`."""

from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import bundle_folder
from beltwatch.common.errors import UserError, list_of
from beltwatch.common.files import write_json
from beltwatch.common.parallel import in_parallel
from beltwatch.inference.belt import read_belt
from beltwatch.inference.blindness import REMEDIES
from beltwatch.inference.detections import draw_detections
from beltwatch.inference.detector import Detector
from beltwatch.inference.images import (
    IMAGE_SUFFIXES,
    BitDepth,
    find_images,
    read_image,
    write_image,
)
from beltwatch.inference.ruler import Ruler
from beltwatch.vision.geometry import size_of


def predict(
    model: str,
    images: Path,
    belt: Path | None,
    belt_width: float | None,
    belt_length: float | None,
    out: Path,
    draw: Path | None,
    min_score: float | None,
    provider: str,
) -> None:
    detector = Detector(bundle_folder(model), threads=1, provider=provider)
    polygon = read_belt(belt) if belt else detector.belt
    ruler = Ruler.given(belt_width, belt_length)
    root = images if images.is_dir() else images.parent
    paths = find_images(images)
    if draw and draw.resolve() == root.resolve():
        raise UserError(f"{draw}: the pictures would replace the images. Give another --draw DIR.")
    if draw and root.resolve() in draw.resolve().parents:  # an earlier run's pictures are no frames
        paths = [path for path in paths if draw.resolve() not in path.resolve().parents]
    if out.is_dir() or out.resolve() in {path.resolve() for path in [*paths, belt] if path}:
        raise UserError(f"{out}: is a folder or one of the inputs. Give another --out FILE.")
    if _is_video(images):
        from beltwatch.cli.predict_video import predict_video
        from beltwatch.monitoring.alarms import Alarmer

        lowest = None if min_score is None else dict.fromkeys(detector.manifest.classes, min_score)
        predict_video(images, Alarmer(detector, lowest, ruler=ruler), polygon, out, draw)
        return
    if belt and polygon and images.is_dir():
        from beltwatch.commission.scene_maps import check_stills_move

        check_stills_move(polygon, paths, read_image, belt)
    detector.depth = BitDepth.of(paths, Path.read_bytes)
    failures = []

    def rows(path: Path) -> list[dict[str, Any]]:
        name = path.relative_to(root).as_posix()
        try:
            found = detector.detect_file(path.read_bytes(), "the file", polygon, min_score, ruler)
            if found.blind:
                raise UserError(REMEDIES[found.blind])
        except (UserError, OSError) as error:
            failures.append(f"{path}: {error}")
            return []
        if draw:
            frame = read_image(path, detector.depth)
            outline = polygon.polygon(size_of(frame)) if polygon else None
            write_image(draw / name, draw_detections(frame, outline, found))
        return [{"image": name} | detection for detection in found.to_dicts()]

    detections = [row for frame_rows in in_parallel(rows, paths) for row in frame_rows]
    if len(failures) < len(paths):
        write_json(out, detections)
        print(f"{out}: {len(detections)} detections in {len(paths) - len(failures)} images")
    if failures:
        raise UserError(list_of(f"{len(failures)} images were not checked", sorted(failures)))


def _is_video(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in IMAGE_SUFFIXES:
        return False
    from beltwatch.vision.video import VIDEO_SUFFIXES  # one image should not wait for FFmpeg

    return path.suffix.lower() in VIDEO_SUFFIXES
