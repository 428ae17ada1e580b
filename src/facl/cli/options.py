"""Arguments and options that several commands take.

A command names each parameter as the library does, so that messages can show its flag.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from facl.utils.errors import FaclError

LABELED_IMAGES_HELP = (
    "Class directories, a zip of them, a manifest (CSV, TSV, JSON Lines, xlsx), Parquet or COCO."
)

Model = Annotated[Path, Argument(metavar="MODEL", help="The model directory.")]
LabeledImages = Annotated[Path, Argument(metavar="IMAGES", help=LABELED_IMAGES_HELP)]
Images = Annotated[
    list[str],
    Argument(metavar="IMAGES...", help="Images, directories, zips, manifests, Parquet or COCO."),
]
Split = Annotated[str | None, Option(metavar="NAME", help="The split of IMAGES to read.")]
SkipInvalid = Annotated[
    bool, Option("--skip-invalid", help="List unreadable files and continue without them.")
]
KeepImages = Annotated[
    bool, Option("--keep-images", help="Copy the images to MODEL.private, for `retrain`.")
]
NewClass = Annotated[
    bool, Option("--new-class", help="Confirm a name that differs from another only in case.")
]
Refit = Annotated[
    bool,
    Option(help="Fit the scorer and calibration again; without it, other scores stay as they are."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Device = Annotated[str, Option(help="cuda, mps or cpu; auto tries them in that order.")]
Engine = Annotated[
    Literal["auto", "onnx", "torch"],
    Option(help="What runs the backbone; auto uses ONNX Runtime on a CPU."),
]
AllowImport = Annotated[
    bool, Option("--allow-import", help="Import the custom backbone's module that MODEL names.")
]

Method = Annotated[str | None, Option(help="One of `facl methods`; facl by default.")]
Recipe = Annotated[
    str | None,
    Option(help="A named preset: fast, best, pretrained, adapted, paper, short or train."),
]
Backbone = Annotated[
    str | None,
    Option(help="A timm model, a built-in network such as resnet20, or MODULE:CALLABLE."),
]
Scorer = Annotated[
    str | None, Option(help="weighted, cosine (the paper's), whitened, calibrated or mahalanobis.")
]
Epochs = Annotated[int | None, Option(help="Epochs of base training; 0 keeps the backbone frozen.")]
Seed = Annotated[int, Option(help="Seed of every random number generator.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting; repeatable.")
]


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    """Parse the `--set` options. Values stay text."""
    settings = {}
    for assignment in assignments or []:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise FaclError(f"--set must be KEY=VALUE, got {assignment!r}.")
        settings[key.strip()] = value.strip()
    return settings
