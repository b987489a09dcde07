"""Pascal VOC XML, and CVAT's own XML for images."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from lxml import etree

from beltwatch.common.errors import UserError
from beltwatch.data.readers.names import split_named
from beltwatch.data.readers.shapes import around, turned
from beltwatch.data.readers.source import Source, SourceFrame


def read_xml(source: Source, name: str) -> None:
    file = source.place(name)
    parser = etree.XMLParser(encoding=source.encoding, resolve_entities=False)
    try:
        root = etree.fromstring(source.read_bytes(name).lstrip(b" \r\n"), parser)
    except etree.XMLSyntaxError as error:
        raise UserError(
            f"{file}, line {error.lineno}: not valid XML ({error.msg}). Save it again, or name "
            "its encoding, as in --encoding gbk."
        ) from None
    if root.getroottree().docinfo.doctype:
        raise UserError(f"{file}: has a DOCTYPE, which is not read. Remove it.")
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname.lower()
    if root.tag == "annotation":
        _read_voc(source, name, root)
    elif root.tag == "annotations" and root.find("track") is not None:
        raise UserError(f"{file}: holds CVAT's tracks. Export it as 'CVAT for images' or COCO.")
    elif root.tag == "annotations":
        _read_cvat(source, name, root)
    else:
        source.notes.append(f"{file} is neither Pascal VOC nor CVAT, and was not read.")


def _number(text: str | None) -> float:
    return float((text or "").replace(",", "."))


def _add_shape(
    source: Source,
    frame: SourceFrame,
    label: str | None,
    element: Any,
    corners: Callable[[Any], Sequence[float]],
) -> None:
    place = f"{source.place(frame.labelled_in or '')}, line {element.sourceline}"
    try:
        source.add_box(frame, label or "", corners(element), place)
    except ValueError:
        source.problems.append(
            f"{place}: this {element.tag} has no box or polygon with all its numbers. "
            "Draw it again, or remove it."
        )


def _check_size(source: Source, frame: SourceFrame, sides: list[str | None], place: str) -> None:
    try:
        width, height = (round(_number((side or "").strip() or "0")) for side in sides)
        source.check_size(frame, width, height, place)
    except (ValueError, OverflowError):
        source.problems.append(f"{place}: the size {sides} is not two numbers. Correct it.")


def _read_voc(source: Source, name: str, root: Any) -> None:
    if frame := source.claim_own(name, root.findtext("filename")):
        sides = [root.findtext(f"size/{side}") for side in ("width", "height")]
        _check_size(source, frame, sides, source.place(name))
        for element in root.iter("object"):  # never a `part`, which lies within an object
            _add_shape(source, frame, element.findtext("name"), element, _voc_corners)


def _voc_corners(element: Any) -> Sequence[float]:
    def numbers(parent: str, tags: str) -> list[float]:
        return [_number(element.findtext(f"{parent}/{tag}")) for tag in tags.split()]

    if element.find("bndbox") is not None:
        degrees = element.findtext("attributes/attribute[name='rotation']/value") or "0"  # CVAT
        return turned(numbers("bndbox", "xmin ymin xmax ymax"), _number(degrees))
    if element.find("robndbox") is not None:  # roLabelImg
        x, y, width, height, angle = numbers("robndbox", "cx cy w h angle")
        xyxy = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return turned(xyxy, math.degrees(angle))
    points = element.iterfind("polygon//*")
    return around([_number(e.text) for e in points if re.fullmatch(r"[xy]\d*", e.tag)])


def _read_cvat(source: Source, name: str, root: Any) -> None:
    source.is_from_cvat = True
    for image in root.iterfind("image"):
        place = f"{source.place(name)}, line {image.sourceline}"
        if frame := source.claim(image.get("name", ""), name, place):
            frame.split = split_named(image.get("subset", "")) or frame.split
            _check_size(source, frame, [image.get("width"), image.get("height")], place)
            for shape in image.iterchildren(etree.Element):
                if shape.tag != "tag":  # a word on the whole frame
                    _add_shape(source, frame, shape.get("label"), shape, _cvat_corners)


def _cvat_corners(shape: Any) -> Sequence[float]:
    def numbers(keys: str) -> list[float]:
        return [_number(shape.get(key)) for key in keys.split()]

    if shape.tag == "box":
        return turned(numbers("xtl ytl xbr ybr"), _number(shape.get("rotation", "0")))
    if shape.tag == "mask":
        left, top, width, height = numbers("left top width height")
        return left, top, left + width, top + height
    return around([float(n) for n in re.split("[,;]", shape.get("points", ""))])
