"""`gallery`: looking after the people who are enrolled."""

import json
from pathlib import Path

import click

from bareface.cli.options import json_option, method_option, model_option
from bareface.cli.recognise import gallery_argument, open_gallery
from bareface.cli.tally import counted, say


@click.group()
def gallery() -> None:
    """List, remove, export or import enrolled people. GALLERY is a file or a postgresql:// URL."""


@gallery.command("list")
@gallery_argument
@json_option
def list_people(location: str, as_json: bool) -> None:
    """Show everyone, in the order of their first enrolment."""
    people = open_gallery(location).people()
    for person in people:
        remark = "" if person.usable else "; no face found by this model, so enrol them again"
        words = f"{person.name}  ({counted(person.scans, 'scan')}, last {person.enrolled_at[:10]}{remark})"
        say(json.dumps(person._asdict()) if as_json else words)
    say(f"{_people(len(people))}.", err=True)


@gallery.command()
@gallery_argument
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def remove(location: str, names: tuple[str, ...]) -> None:
    """Erase all that is stored of these people. If one is unknown, nobody is removed."""
    open_gallery(location).remove(*names)
    say(f"Removed {_people(len(set(names)))}.", err=True)


@gallery.command()
@gallery_argument
@click.argument("file")
def export(location: str, file: str) -> None:
    """Copy GALLERY to the new FILE, which is itself a gallery. Safe while GALLERY is in use."""
    say(f"Exported {_people(open_gallery(location).export(file))} to {file}.", err=True)


@gallery.command("import")
@gallery_argument
@click.argument("source", metavar="FILE")
@click.option("--force", is_flag=True, help="Merge people of the same name even if their faces differ.")
@model_option
def import_people(location: str, source: str, force: bool, model: Path | None) -> None:
    """Add everyone in FILE, an export or another gallery, to GALLERY, which is started if need be."""
    done = open_gallery(location, model=model).import_(source, force=force)
    for name in done.refused:
        say(f"{name}: refused: another face has this name here; remove that one, or use --force.", err=True)
    say(f"Imported {_people(done.people)}, with {counted(done.scans, 'new scan')}.", err=True)
    raise click.exceptions.Exit(int(bool(done.refused)))


@gallery.command()
@gallery_argument
@method_option(None)
@model_option
def rebuild(location: str, method: str | None, model: Path | None) -> None:
    """Change GALLERY to another method or model. Without --model, the bundled one is used."""
    opened = open_gallery(location)
    opened.rebuild(method=method, model=model)
    say(f"The gallery uses the method {opened.method.name}, version {opened.method.version}.", err=True)


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count} people"
