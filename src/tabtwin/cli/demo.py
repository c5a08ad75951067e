"""The command that shows the whole job on a built-in example."""

from pathlib import Path
from typing import Annotated

import tabtwin
from tabtwin.claims import claimed_file
from tabtwin.cli.console import command
from tabtwin.cli.options import BudgetOptions, Fitting, PersonOptions, Reading, Sampling, SurveyOptions, option
from tabtwin.cli.twins import synth
from tabtwin.errors import TabtwinError
from tabtwin.manifests import MANIFEST, Manifest, files_in
from tabtwin.paths import check_no_address
from tabtwin.publications import recorded

DEMO_FOLDER = Path("tabtwin-demo")


def demo(
    output: Annotated[Path, option(None, "--output", "-o", help="The folder to write.", metavar="DIR")] = DEMO_FOLDER,
    related: Annotated[bool, option(None, "--related", help="Take a small shop's related tables.")] = False,
) -> None:
    """Do the whole job on a built-in example table."""
    example = output / ("shop" if related else "patients.csv")
    twin = output / ("shop-twin" if related else "twin.csv")
    with command() as console, recorded() as publications:
        check_no_address(output)
        output.mkdir(parents=True, exist_ok=True)
        with claimed_file(output / MANIFEST) as record:
            earlier = _earlier_demo(output, [example, twin])
            try:
                tabtwin.write(tabtwin.example_tables() if related else tabtwin.example_table(), example)
                made_up = "made-up tables that stand" if related else "a made-up table that stands"
                flag = "--public products" if related else "--target readmitted"
                console.say(f"Wrote {example}, {made_up} in for yours. Now running:")
                console.say(f"  tabtwin synth {example} -o {twin} {flag} --seed 0\n")
                _synth(example, twin, related=related)
            finally:
                written = [
                    file for path in (example, twin) if str(path) in publications.done for file in files_in(path)
                ]
                digests = earlier | Manifest.of(output, written, synthetic=False).sha256
                record.write_text(Manifest(synthetic=False, sha256=digests).to_json())


def _earlier_demo(folder: Path, paths: list[Path]) -> dict[str, str]:
    """The digests of what an earlier demo wrote. The user named none of these paths, so only that is replaced."""
    manifest = Manifest.read(folder) or Manifest(synthetic=False, sha256={})
    for file in (file for path in paths for file in files_in(path)):
        if not manifest.shows(folder, file):
            raise TabtwinError(f"{file} exists, and is not as a demo left it. Name another folder with -o.")
    return manifest.sha256


def _synth(example: Path, twin: Path, *, related: bool) -> None:
    synth(
        data=str(example),
        output=str(twin),
        fitting=Fitting(target=None if related else "readmitted", seed=0),
        people=PersonOptions(),
        survey=SurveyOptions(),
        public=["products"] if related else None,
        sampling=Sampling(),
        spending=BudgetOptions(),
        reading=Reading(),
    )
