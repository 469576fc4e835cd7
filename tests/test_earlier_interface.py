"""What the docs of release 0.2.0 name is still there. Taking any of it away needs an upgrade step in the changelog."""

import inspect

import pytest
from typer.main import get_command

import searchannot
from searchannot.cli import app
from searchannot.settings import load_settings

CHOOSING = "--vocabulary --exclude --io-budget --recall"
COLUMNS = "--image-column --text-column --keywords-column"
JOB = f"-c --collection -o --output --top --min-score {CHOOSING} --overwrite --workers --scheduler"
OPTIONS = {
    "demo": "-o --output",
    "build": f"-c --collection --config {COLUMNS} --retry --restore --workers --scheduler",
    "annotate": f"{JOB} --image-column --model",
    "mine": JOB,
    "search": "-c --collection --top --io-budget --recall --relevant --irrelevant --json --model",
    "serve": "-c --collection --port --host --token --upload-limit --model",
    "export": "--to -c --collection -o --output --top --min-score --preview --dry-run --undo --lightroom --limit",
    "evaluate": f"-c --collection --truth -o --output --json {CHOOSING} {COLUMNS} --model",
    "io-curve": "-o --output -c --collection --queries -k --split --sample --keywords --config --model",
    "concepts": "-c --collection -o --plot --json",
    "info": "-c --collection --json",
    "verify": "-c --collection",
    "remove": "-c --collection --from",
    "compact": "-c --collection",
}
SETTINGS = {
    "encoder": "model precision side",
    "index": "coded code_bytes recall va_share",
    "neighbours": "similarity_cutoff similarity_scale fewest most weights",
    "mining": "language ranking omega text_tower drop_reposts drop_boilerplate keywords field_weights",
    "concepts": "vectors linkage threshold",
}
#: The parameters that may be given in order, and after a star those that must be named.
SIGNATURES = {
    "build": "sources collection config * columns restore encoder workers scheduler progress",
    "retry_skipped": "collection config * encoder workers scheduler progress",
    "annotate": "sources collection output * columns overwrite workers scheduler progress",
    "mine": "collection output * overwrite workers scheduler progress",
    "evaluate": "collection sources truth * columns progress",
    "export": "annotations to output * collection top min_score preview undo lightroom limit on_change progress",
    "Collection": "folder * model encoder",
    "Annotation": "id keywords location pages error unsupported",
    "Keyword": "text score evidence p1 p2 concept new",
    "Neighbour": "id similarity texts location",
    "Location": "file member offset",
    "Change": "id action file detail",
    "Evaluation": "scores calibration_error",
    "ExportReport": "path created updated removed unchanged skipped",
    "JobReport": "annotated skipped keywords new unsupported resumed seconds",
}


@pytest.mark.parametrize("command", OPTIONS)
def test_commands_keep_their_options(command):
    flags = {flag for parameter in get_command(app).commands[command].params for flag in parameter.opts}
    assert set(OPTIONS[command].split()) <= flags


@pytest.mark.parametrize("section", SETTINGS)
def test_settings_keep_their_keys(section):
    assert set(SETTINGS[section].split()) <= load_settings("default").model_dump()[section].keys()


@pytest.mark.parametrize("name", SIGNATURES)
def test_new_parameters_and_fields_come_after_the_old(name):
    ordered, _, named = (part.split() for part in SIGNATURES[name].partition("*"))
    parameters = list(inspect.signature(getattr(searchannot, name)).parameters)
    assert parameters[: len(ordered)] == ordered
    assert set(named) <= set(parameters)
