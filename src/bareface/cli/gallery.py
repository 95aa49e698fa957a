"""`gallery`: looking after the people who are enrolled."""

import json
import signal
import sys
from functools import partial
from pathlib import Path

import click

from bareface.cli.options import EXISTING_FILE, json_option, method_option, model_option
from bareface.cli.recognise import gallery_argument, open_gallery
from bareface.cli.tally import counted, say


@click.group()
def gallery() -> None:
    """List or remove people; copy, encrypt or rebuild a gallery. GALLERY is a file or a postgresql:// URL."""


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
    """Copy GALLERY to the new FILE. That is itself a gallery, with the same key. Safe while GALLERY is in use."""
    opened = open_gallery(location)
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the copy is deleted
    click.get_current_context().call_on_close(partial(signal.signal, signal.SIGTERM, before))
    say(f"Exported {_people(opened.export(file))} to {file}.", err=True)


@gallery.command("import")
@gallery_argument
@click.argument("source", metavar="FILE")
@click.option("--force", is_flag=True, help="Add people who would be refused for their face or their name.")
@click.option("--with-calibration", is_flag=True, help="Take over FILE's calibration, as when restoring a backup.")
@click.option(
    "--source-key-file", type=EXISTING_FILE, help="Holds FILE's key, if that is another. Or set BAREFACE_SOURCE_KEY."
)
@method_option(None)
@model_option
def import_people(
    location: str,
    source: str,
    force: bool,
    with_calibration: bool,
    source_key_file: Path | None,
    method: str | None,
    model: Path | None,
) -> None:
    """Add everyone in FILE to GALLERY. FILE is an export or another gallery; GALLERY is started if need be."""
    opened = open_gallery(location, method=method, model=model)
    done = opened.import_(source, force=force, with_calibration=with_calibration, key_file=source_key_file)
    for name, refusal in done.refused.items():
        say(f"{name}: refused: {refusal.worded('command')}", err=True)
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
    say(f"The gallery uses the method {opened.reference}, version {opened.method.version}.", err=True)


@gallery.command()
@gallery_argument
@method_option(None)
@model_option
def prune(location: str, method: str | None, model: Path | None) -> None:
    """Erase the templates that GALLERY keeps for other releases. Their running programs stop."""
    pruned = open_gallery(location, method=method, model=model).prune()
    say(f"Erased the templates of {counted(pruned, 'other version')}.", err=True)


@gallery.command()
@gallery_argument
@click.option("--new-key-file", type=EXISTING_FILE, help="Holds the key to change to. Or set BAREFACE_NEW_KEY.")
def encrypt(location: str, new_key_file: Path | None) -> None:
    """Encrypt GALLERY, or change its key. The key covers faces, pictures and templates, but not names."""
    opened = open_gallery(location)
    opened.encrypt(key_file=new_key_file)
    say("The gallery is encrypted. Keep the key safe: without it, nobody can be recognised or recovered.", err=True)
    if opened.path is None:
        say("PostgreSQL keeps the earlier rows until VACUUM FULL, and in its write-ahead log and backups.", err=True)


@gallery.command()
@gallery_argument
def decrypt(location: str) -> None:
    """Take the key off GALLERY."""
    open_gallery(location).decrypt()
    say("The gallery is no longer encrypted.", err=True)


def _people(count: int) -> str:
    return "1 person" if count == 1 else f"{count} people"
