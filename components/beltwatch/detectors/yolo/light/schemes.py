"""Table 4's 15 schemes: which convolutions become depthwise, and which GSConv.

The paper spells out only scheme 14. The others follow from its counts of parameters.
"""

from typing import Literal, NamedTuple

Kind = Literal["full", "dw", "gs"]


class Kinds(NamedTuple):
    downsampling: Kind = "full"
    c3: Kind = "full"  # the three around its bottlenecks
    bottleneck: Kind = "full"
    other: Kind = "full"  # SPPF in the backbone; the convolutions before upsampling in the neck


_BACKBONE = {
    "": Kinds(),
    "dw": Kinds("dw", "dw", "full", "dw"),
    "gs": Kinds("gs", "gs", "full", "full"),
    "both": Kinds("dw", "gs", "full", "dw"),
}
_NECK = {
    "": Kinds(),
    "dw": Kinds("dw", "dw", "dw", "dw"),
    "gs": Kinds("gs", "gs", "gs", "gs"),
    "both": Kinds("dw", "gs", "dw", "dw"),
}
_SCHEMES = {
    None: ("", ""),
    1: ("dw", ""),
    2: ("", "dw"),
    3: ("dw", "dw"),
    4: ("gs", ""),
    5: ("", "gs"),
    6: ("gs", "gs"),
    7: ("both", ""),
    8: ("dw", "gs"),
    9: ("both", "gs"),
    10: ("gs", "dw"),
    11: ("", "both"),
    12: ("gs", "both"),
    13: ("both", "dw"),
    14: ("dw", "both"),
    15: ("both", "both"),
}


def backbone_and_neck(scheme: int | None) -> tuple[Kinds, Kinds]:
    backbone, neck = _SCHEMES[scheme]
    return _BACKBONE[backbone], _NECK[neck]
