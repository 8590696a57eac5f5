"""newsjax: train, evaluate and use news recommenders.

python launch.py --config=configs/dan.py [--config.data.path=DIR] [--config.KEY=VALUE ...] [--workdir=DIR]
python launch.py --mode=prepare --config=configs/dan.py --config.data.path=DIR
python launch.py --mode=eval --workdir=DIR [--watch | --blend=DIR ...]
python launch.py --mode=predict --workdir=DIR --requests=FILE --output=FILE [--blend=DIR ...]
python launch.py --mode=recommend --workdir=DIR [--user=ID | --history=ID,ID | --related=ID | --all_users --output=FILE]
python launch.py --mode=serve --workdir=DIR --journal=DIR [--host=127.0.0.1] [--port=8080]
python launch.py --mode=sweep --config=configs/experiments/NAME.py [--config.data.path=DIR] [--workdir=DIR]
python launch.py --mode=report --workdir=DIR [--compare=DIR] [--data=DIR]
"""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any

from absl import app, flags
from ml_collections import ConfigDict

import newsjax
from newsjax.common.errors import Interrupted, UserError
from newsjax.common.runs import allocator, command_line
from newsjax.common.runs.printing import keep_stdout_for_results, show, show_recommendations

FLAGS = flags.FLAGS
_OPENING = ("workdir", "step", "data", "journal")
_RULES = ("exclude", "only", "without", "max_age", "per_category", "diversity")
_CLUSTER = ("distributed", "coordinator", "num_processes", "process_id")
# The flags that each mode needs, and the others that it takes.
_MODES = {
    "train": (("config",), ("workdir", "init_from", *_CLUSTER)),
    "prepare": (("config",), ()),
    "eval": (("workdir",), (*_OPENING, "since", "until", "watch", "blend", *_CLUSTER)),
    "predict": (("workdir", "requests", "output"), (*_OPENING, "blend")),
    "recommend": (
        ("workdir",),
        (*_OPENING, "user", "history", "all_users", "output", "at", "k", "retriever", "context", "related", *_RULES),
    ),
    "serve": (("workdir", "journal"), (*_OPENING, "host", "port")),
    "sweep": (("config",), ("workdir", "task")),
    "report": (("workdir",), ("compare", "data")),
}

flags.DEFINE_enum("mode", "train", list(_MODES), "What to do.")
flags.DEFINE_string("config", None, "A config's path or name. Change a setting with --config.KEY=VALUE.")
flags.DEFINE_string(
    "workdir", None, "The run's folder. Training's default is runs/CONFIG-HASH; the same command resumes."
)
flags.DEFINE_string("init_from", None, "train: start from this workdir's best weights.")
flags.DEFINE_string("step", "best", "The checkpoint to use: best, latest or a number.")
flags.DEFINE_string("data", None, "Use this log in place of the one that the run was trained on.")
flags.DEFINE_string("journal", None, "A service's folder of events and articles, which is read after the log.")
flags.DEFINE_multi_string("blend", [], "eval, predict: another run's workdir, for an ensemble. Repeat it for more.")
flags.DEFINE_string("since", None, "eval: score the clicks from this time on, in place of the test split.")
flags.DEFINE_string("until", None, "eval: score only the clicks before this time.")
flags.DEFINE_bool("watch", False, "eval: score each checkpoint as it appears, a JSON line each, until training ends.")
flags.DEFINE_bool("distributed", False, "train, eval: be one process of the Slurm job or TPU pod that this runs in.")
flags.DEFINE_string("coordinator", None, "train, eval: HOST:PORT of process 0, for a job of many processes.")
flags.DEFINE_integer("num_processes", None, "With --coordinator: how many processes the job has.")
flags.DEFINE_integer("process_id", None, "With --coordinator: this one's number, from 0.")
flags.DEFINE_string("requests", None, "predict: a table, a MIND behaviors.tsv or an EB-NeRD behaviors.parquet.")
flags.DEFINE_string("output", None, "Where to write: .csv, .parquet, or for predict a leaderboard's .zip.")
flags.DEFINE_string("user", None, "recommend: for this reader, known or new.")
flags.DEFINE_list("history", None, "recommend: for a reader who has read these article ids, oldest first.")
flags.DEFINE_bool("all_users", False, "recommend: for every reader of the log, into --output.")
flags.DEFINE_string("at", None, "recommend: the time of the request. Default: the log's end.")
flags.DEFINE_integer("k", 10, "recommend: how many articles for each reader.")
flags.DEFINE_string("retriever", None, "recommend: a retrieval model's workdir, to narrow the pool first.")
flags.DEFINE_multi_string("context", [], "recommend: KEY=VALUE for a declared context column. Repeat it for more.")
flags.DEFINE_string("related", None, "recommend: the articles that go with this one, and not a reader's.")
flags.DEFINE_list("exclude", None, "recommend: never these article ids.")
flags.DEFINE_multi_string("only", None, "recommend: only articles with COLUMN=VALUE. Repeat it for more.")
flags.DEFINE_multi_string("without", None, "recommend: no articles with COLUMN=VALUE. Repeat it for more.")
flags.DEFINE_string("max_age", None, "recommend: nothing older than this, such as 48h.")
flags.DEFINE_integer("per_category", None, "recommend: at most this many of one category.")
flags.DEFINE_float("diversity", None, "recommend: from 0 to 1, how far to prefer articles unlike those above them.")
flags.DEFINE_string("host", "127.0.0.1", "serve: the address. Any but loopback needs NEWSJAX_TOKEN in the environment.")
flags.DEFINE_integer("port", 8080, "serve: the port. 0 takes a free one.")
flags.DEFINE_string("task", None, "sweep: I/N, to be task I of a job array, from 0. Default: what Slurm says.")
flags.DEFINE_string("compare", None, "report: another run's workdir, to set this one against.")


def recommend() -> None:
    asked = [FLAGS.user, FLAGS.history, FLAGS.related, FLAGS.all_users or None]
    if len(asked) - asked.count(None) > 1 or (FLAGS.all_users and not FLAGS.output):
        raise UserError(
            "--mode=recommend takes one of: --user=ID, --history=ID,ID, --related=ID, or --all_users with --output."
        )
    if FLAGS.related is not None and (FLAGS.retriever or FLAGS.context):
        raise UserError("--related is the same for every reader: drop --retriever and --context.")
    context = command_line.pairs("--context", FLAGS.context)
    ranker = newsjax.open_run(FLAGS.workdir, FLAGS.step, FLAGS.data, FLAGS.journal)
    retriever = newsjax.open_run(FLAGS.retriever, data=ranker.data, journal=FLAGS.journal) if FLAGS.retriever else None
    if FLAGS.output and not FLAGS.all_users:  # `recommend_all` guards its own
        from newsjax.common.runs.overwriting import guard_output, places_of

        for run in filter(None, (ranker, retriever)):
            guard_output(FLAGS.output, places_of(run.config, run.workdir, run.data))
    options: dict[str, Any] = {name: FLAGS[name].value for name in ("at", "k", *_RULES)}
    if FLAGS.related is not None:
        show_recommendations(ranker.related(FLAGS.related, **options), ranker.describe(), FLAGS.output)
        return
    options |= {"retriever": retriever, "context": context}
    if FLAGS.all_users:
        show({"output": FLAGS.output, "rows": ranker.recommend_all(FLAGS.output, **options), **ranker.describe()})
    else:
        show_recommendations(ranker.recommend(FLAGS.user, FLAGS.history, **options), ranker.describe(), FLAGS.output)


def opened() -> newsjax.Run | newsjax.Blend:
    if not FLAGS.blend:
        return newsjax.open_run(FLAGS.workdir, FLAGS.step, FLAGS.data, FLAGS.journal)
    return newsjax.blend([FLAGS.workdir, *FLAGS.blend], FLAGS.data, FLAGS.journal)


def watch() -> None:
    if FLAGS["step"].present or FLAGS["journal"].present or command_line.wants_cluster(FLAGS):
        raise UserError(
            "--watch scores every checkpoint, in one process: drop --step, --journal and the cluster flags."
        )
    from newsjax.common.runs.watch import watch

    for results in watch(FLAGS.workdir, FLAGS.data, FLAGS.since, FLAGS.until):
        print(json.dumps(results), flush=True)


def job() -> contextlib.AbstractContextManager[None]:
    if FLAGS.watch or not command_line.wants_cluster(FLAGS):
        return contextlib.nullcontext()
    from newsjax.common.runs.cluster import joined

    return joined(FLAGS.coordinator, FLAGS.num_processes, FLAGS.process_id)


def main(changes: dict[str, str]) -> None:
    command_line.check_flags(FLAGS, _MODES, changes)
    if FLAGS.blend and (FLAGS["step"].present or FLAGS.watch):
        raise UserError("--blend takes each run's best checkpoint: drop --step and --watch.")
    if FLAGS.mode not in ("train", "sweep"):  # it may be on a trainer's GPU
        allocator.take_gpu_memory_as_needed()
    configured = FLAGS.mode in ("train", "prepare")
    config = command_line.with_text_settings(newsjax.load_config(FLAGS.config), changes) if configured else None
    if config:
        config.given = tuple(changes)
    with job():
        act(config, changes)


def act(config: ConfigDict, changes: dict[str, str]) -> None:
    match FLAGS.mode:
        case "train":
            show(newsjax.train(config, FLAGS.workdir, FLAGS.init_from, Path(FLAGS.config).stem))
        case "prepare":
            show(newsjax.prepare(config))
        case "eval" if FLAGS.watch:
            watch()
        case "eval":
            show(opened().evaluate(FLAGS.since, FLAGS.until))
        case "predict":
            run = opened()
            show({"output": FLAGS.output, "candidates": run.predict(FLAGS.requests, FLAGS.output), **run.describe()})
        case "recommend":
            recommend()
        case "serve":
            newsjax.serve(FLAGS.workdir, FLAGS.journal, FLAGS.host, FLAGS.port, FLAGS.step, FLAGS.data)
        case "sweep":
            show(newsjax.sweep(FLAGS.config, FLAGS.workdir, changes, FLAGS.task))
        case "report":
            show({"report": str(newsjax.report(FLAGS.workdir, FLAGS.compare, FLAGS.data))})


def run() -> None:
    if {"--help", "-h"} & set(sys.argv):  # absl's own flag exits with 1
        print(__doc__, FLAGS.module_help(__name__), sep="")
        return
    allocator.keep_freed_memory()
    keep_stdout_for_results()
    try:
        app.run(main, flags_parser=command_line.parse)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        sys.exit(128 + stop.signal)
    except KeyboardInterrupt:
        sys.exit(130)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
