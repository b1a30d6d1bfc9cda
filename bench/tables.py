"""The tables of the manual, by the names that mark their places in it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from bench.report import Row
from bench.results import (
    PEER,
    Results,
    amount,
    mean,
    ratio,
    ratios_of,
    show_amount,
    show_ratio,
    summary,
)
from bench.sparse import COLUMNS, FEW_COLUMNS, SHAPES, ZEROS
from bench.tuning import OPERATORS

# A heading, a suite, and what to show of a case.
Column = tuple[str, str, Callable[[Row], str]]

TIMES = "\N{MULTIPLICATION SIGN}"


def markdown(head: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    body = [line for line in lines if any(line[1:])]
    if not body:
        return "This machine lacked the files or the instructions for these."
    text = "\n".join(f"| {' | '.join(line)} |" for line in [head, *body])
    return text.replace("\n", f"\n|{'---|' * len(head)}\n", 1)


def _label(row: Row) -> str:
    return re.sub(r"(?<=\d) ?x ?(?=\d)", TIMES, row.description).replace(" > ", " → ")


def _cases(results: Results, columns: Sequence[Column], without: str = "") -> list[list[str]]:
    return [
        [
            f"{row.name}: {_label(row).replace(without, '')}",
            *(results.of_case(suite, row.name, value) for _, suite, value in columns),
        ]
        for row in results.rows(columns[0][1])
    ]


def _by_case(columns: Sequence[Column], results: Results, without: str = "") -> str:
    return markdown(["Case", *(column[0] for column in columns)], _cases(results, columns, without))


def _simple(suite: str, *against: str, unit: str = "ms") -> list[Column]:
    def heading(name: str) -> str:
        return f"% of {name}" if name in {"floor", "peak"} else f"{TIMES} {name}"

    return [(unit, suite, amount()), *((heading(name), suite, ratio(name)) for name in against)]


def _winner(suite: str) -> Column:
    return ("Peer", suite, Row.winner)


def _note(suite: str, heading: str = "Note") -> Column:
    return (heading, suite, lambda row: row.note)


def _machine(results: Results) -> str:
    machine, versions = results.report["machine"], results.report["versions"]
    caches = ", ".join(f"L{n} {machine[f'l{n}_bytes'] >> 10} KiB" for n in (1, 2, 3))
    lines = [
        ["CPU", f"{machine['cpu']}; {machine['usable_cores']} cores; {caches}"],
        ["All threads", str(machine["threads"])],
        ["Seed of the random problems", str(results.report["draws"][0])],
        ["Bandloom", f"{machine['version']} on `{machine['isa']}`, untuned"],
        ["Peers", ", ".join(f"{name} {number}" for name, number in versions.items())],
    ]
    return markdown(["Measured", results.report["date"]], lines)


def _dropped(results: Results) -> str:
    cases: dict[tuple[str, str, str], list[str]] = {}
    for suite in dict.fromkeys(table["suite"] for table in results.report["tables"]):
        for row in results.rows(suite):
            for peer, why in row.dropped.items():
                cases.setdefault((f"`{suite}`", peer, why), []).append(row.name)
    return markdown(
        ["Suite", "Peer", "Why", "Cases"],
        (
            [*key, ", ".join(names) if len(names) <= 8 else f"{len(names)} cases"]
            for key, names in cases.items()
        ),
    )


def _resize_suites(results: Results) -> str:
    suites = {
        "resize": "the cases above",
        "read": "each followed by a read of its output",
        "allocate": "each into a new array from the default allocator",
        "backward": "their gradients, through autograd",
    }
    values = [mean(), summary(min), mean("torch"), mean("floor")]
    return markdown(
        ["Geometric mean of", f"{TIMES} fastest peer", "worst", f"{TIMES} torch", "% of floor"],
        (
            [f"`{suite}`: {title}", *(results.of_suite(suite, value) for value in values)]
            for suite, title in suites.items()
        ),
    )


def _sweep(results: Results) -> str:
    rows = [[], *results.runs("sweep")[:1]][-1]
    return markdown(
        ["Side", *(row.name.removeprefix("S") for row in rows)],
        (
            [title, *(f"{row.times[name]:.2f}" for row in rows)]
            for name, title in {"bandloom": "ns per output", "floor": "floor"}.items()
        ),
    )


def _by_type(operator: str, types: Sequence[str], results: Results) -> str:
    columns: list[Column] = []
    means = ["**geometric mean**"]
    for name in (name for name in types if results.rows(f"{operator}-{name}")):
        suite = f"{operator}-{name}"
        columns += [
            (f"{name}: ms", suite, amount()),
            (f"{TIMES} peer", suite, ratio()),
            _winner(suite),
        ]
        means += ["", results.of_suite(suite, mean()), ""]
    if results.rows(f"{operator}-f16"):
        columns.append(("f16: ms", "matmul-f16", amount()))
    if operator == "conv":
        columns.append((f"f32: {TIMES} planar", "conv-f32", ratio("planar")))
    lines = [*_cases(results, columns, " f32"), [*means, ""][: 1 + len(columns)]]
    return markdown(["Case", *(column[0] for column in columns)], lines)


def _product_limits(results: Results) -> str:
    types = ["f32", "bf16", "int8", "f16"]
    cases = [("matmul", "G7", "peak"), ("matmul", "G4", "floor"), ("conv", "C1", "peak")]
    return markdown(
        ["", *types],
        (
            [
                f"{name}, % of {limit}",
                *(results.of_case(f"{operator}-{each}", name, ratio(limit)) for each in types),
            ]
            for operator, name, limit in cases
        ),
    )


def _fusion(results: Results) -> str:
    columns: list[Column] = [
        (f"{name}: {TIMES} {variant}", f"matmul-{name}", ratio(variant))
        for variant in ("separate", "unpacked")
        for name in ("f32", "bf16")
    ]
    notes = [row.note for row in results.rows("matmul-f32")]
    lines = _cases(results, columns, " f32")
    return markdown(
        ["Case", *(column[0] for column in columns), "f32: memory"],
        ([*line, note] for line, note in zip(lines, notes, strict=True)),
    )


def _sparse(shape: str, results: Results) -> str:
    def dense(row: Row) -> str:
        return show_amount(row.ratios()["dense peer"] * row.times["bandloom"])

    def line(name: str, n: int) -> list[str]:
        case = partial(results.of_case, f"sparse-{name}")
        first = f"{shape}-50-{n}"
        ratios = (case(f"{shape}-{zeros}-{n}", ratio("dense peer")) for zeros in ZEROS)
        return [f"{name}, {n}", case(first, dense), case(first, amount("int8")), *ratios]

    head = ["Type, N", "Dense: ms", "int8: ms", *(z if ":" in z else f"{z}% zeros" for z in ZEROS)]
    return markdown(head, (line(name, n) for name in ("bf16", "f16", "f32") for n in COLUMNS))


def _sparse_at_70(results: Results) -> str:
    lines: list[Column] = [
        (f"f16: {TIMES} torch's dense f16", "sparse-f16", ratio("torch")),
        (f"bf16: {TIMES} torch's dense bf16", "sparse-bf16", ratio("torch")),
        _note("sparse-bf16", "bf16: moved, and time of all threads"),
    ]
    return markdown(
        ["At 70% zeros", *(f"N = {n}" for n in COLUMNS)],
        (
            [title, *(results.of_case(suite, f"S1-70-{n}", value) for n in COLUMNS)]
            for title, suite, value in lines
        ),
    )


def _against_csr(results: Results) -> str:
    def with_columns(n: int | None) -> Callable[[list[Row]], str]:
        return lambda rows: mean("mkl_csr")(r for r in rows if not n or r.name.endswith(f"-{n}"))

    suites = {"sparse-f32": "the f32 cases above", "sparse-files": "the files of `--matrices`"}
    return markdown(
        [f"{TIMES} MKL's CSR product", "all", "N = 1", "16", "128"],
        (
            [title, *(results.of_suite(suite, with_columns(n)) for n in (None, 1, 16, 128))]
            for suite, title in suites.items()
        ),
    )


def _packing(results: Results) -> str:
    times = [time for row in results.rows("sparse-pack") for time in row.times.values()]
    return f"Packing the larger W takes at most {max(times) / 1000:.2f} s."


def _models(results: Results) -> str:
    def against(peer: str) -> Callable[[Row], str]:
        return lambda row: (
            f"{row.times[peer] / row.times['bandloom']:.2f}" if peer in row.times else ""
        )

    peers = ("onnxruntime", "openvino", "ncnn", "torch", "onnxruntime_f32")
    columns: list[Column] = [(f"{TIMES} {peer}", "models", against(peer)) for peer in peers]
    own, peak = _simple("models", "peak")
    return _by_case([own, *columns, peak], results)


def _model_files(results: Results) -> str:
    rows = results.rows("model-files")
    lines = [[row.name, ratio()(row), row.winner()] for row in rows]
    return markdown(
        ["File", f"{TIMES} fastest peer", "Peer"],
        [*lines, ["**geometric mean**", mean()(rows), ""]],
    )


def _quality(results: Results) -> str:
    names = {
        "bandloom": "No options",
        "int8": "In int8",
        "unrestored": "`--restore 0`",
        "fast": "`--model fast`",
    }

    def line(row: Row) -> list[str]:
        bicubic = row.times["bicubic"]
        gains = (f"{row.times[name] - bicubic:+.2f}" if name in row.times else "" for name in names)
        return [row.name.replace("x", TIMES).replace("-", " "), f"{bicubic:.2f}", *gains]

    return markdown(["dB", "Bicubic", *names.values()], map(line, results.rows("upscale-quality")))


def _restoring(results: Results) -> str:
    def line(row: Row) -> list[str]:
        [usual] = (time for name, time in row.times.items() if name != "bandloom")
        ours = row.times["bandloom"]
        return [f"{row.name}: {_label(row)}", *map(show_amount, (ours, usual, ours / usual))]

    head = ["Case", "ms", "`x2`, `x3` or `x4`: ms", "Share of that time"]
    return markdown(head, map(line, results.rows("upscale-restoring")))


def _beside_release(results: Results) -> str:
    suite = "release"
    columns = _simple(suite, "release", "floor")
    means = [results.of_suite(suite, mean(name)) for name in ("release", "floor")]
    lines = [*_cases(results, columns), ["**geometric mean**", "", *means]]
    return markdown(["Case", *(column[0] for column in columns)], lines)


def _periodic(results: Results) -> str:
    def cell(start: str, against: str) -> str:
        return results.of_suite(
            "periodic", lambda rows: mean(against)(r for r in rows if _label(r).startswith(start))
        )

    modes = ("nearest", "bilinear", "bicubic")
    sizes = dict.fromkeys(" ".join(_label(row).split()[:3]) for row in results.rows("periodic"))
    lines = (
        [size, *(cell(f"{size} {mode}", name) for name in ("release", "floor") for mode in modes)]
        for size in sizes
    )
    head = [f"{mode}, {what}" for what in (f"{TIMES} release", "% of floor") for mode in modes]
    return markdown(["Case", *head], lines)


def _surroundings(results: Results) -> str:
    suites = {
        "new-outputs": ("into a new array of 48 MiB or more, against `out=`", "out"),
        "beside-torch": ("right after an operator of torch's, against a quiet process", "alone"),
    }
    return markdown(
        ["The speed of a resize", "Geometric mean", "Worst"],
        (
            [title, *(results.of_suite(suite, of) for of in (mean(other), summary(min, other)))]
            for suite, (title, other) in suites.items()
        ),
    )


def _shrink(results: Results) -> str:
    lines = ([f"{row.name}: {_label(row)}", row.note] for row in results.rows("shrink"))
    return markdown(["Input", "An output takes"], lines)


def _random(results: Results) -> str:
    def line(operator: str) -> list[str]:
        rows = [row for row in results.rows(f"random-{operator}") if PEER in row.ratios()]
        long = [row for row in rows if row.times["bandloom"] > 0.1]
        worst = min(rows, key=lambda row: row.ratios()[PEER])
        return [
            operator,
            mean()(rows),
            ", ".join(f"{n} {k}" for n, k in Counter(map(Row.winner, rows)).most_common(3)),
            *(f"{sum(r < 1 for r in ratios_of(some))} of {len(some)}" for some in (rows, long)),
            mean("floor")(long) or mean("peak")(long),
            f"{ratio()(worst)}: {_label(worst)}, {amount()(worst)} ms",
        ]

    head = [
        "",
        f"{TIMES} fastest peer",
        "Most often that",
        "Slower",
        "Slower, over 0.1 ms",
        "% of limit, of those",
    ]
    measured = (name for name in OPERATORS if results.rows(f"random-{name}"))
    return markdown([*head, "The worst"], map(line, measured))


def _tuning(results: Results) -> str:
    def line(operator: str) -> list[str]:
        gains = [1 / each for each in ratios_of(results.rows(f"tuning-{operator}"), "tuned")]
        close = sum(gain <= 1.1 for gain in gains)
        return [operator, f"{close} of {len(gains)}", f"{max(gains):.2f}{TIMES}"]

    return markdown(["", "Untuned within 10% of tuned", "Largest gain"], map(line, OPERATORS))


_PILLOW: list[Column] = [
    ("Pillow's bits: ms", "pillow", amount()),
    (f"{TIMES} Pillow", "pillow", ratio()),
]


def _against(suite: str, peer: str, heading: str) -> Column:
    def value(row: Row) -> str:
        return show_ratio(row.times[peer] / row.times["bandloom"]) if peer in row.times else ""

    return (f"{TIMES} {heading}", suite, value)


def _few_columns(results: Results) -> str:
    value = _against("sparse-few", "dense", "")[2]
    return markdown(
        ["Type", *(f"N = {n}" for n in FEW_COLUMNS)],
        (
            [name, *(results.of_case("sparse-few", f"{name}-{n}", value) for n in FEW_COLUMNS)]
            for name in ("f32", "f16", "bf16")
        ),
    )


def _once(suite: str, heading: str, results: Results) -> Column:
    """A note that does not depend on the threads."""
    first = results.runs(suite)[0]
    return (heading, suite, lambda row: row.note if row in first else "")


def _jpeg(results: Results) -> str:
    peers = {
        "torchvision_v2": "v2",
        "torchvision_pil": "on PIL",
        "opencv": "OpenCV",
        "kornia_rs": "kornia-rs",
        "libvips": "libvips",
    }
    ratios = (_against("jpeg", *peer) for peer in peers.items())
    return _by_case([*_simple("jpeg"), *ratios, _once("jpeg", "Levels", results)], results)


def _thumbnails(results: Results) -> str:
    suite = "thumbnails"
    return _by_case(
        [*_simple(suite), _against(suite, "libvips", "libvips"), _once(suite, "PSNR, dB", results)],
        results,
    )


TABLES: dict[str, Callable[[Results], str]] = {
    "machine": _machine,
    "dropped": _dropped,
    "random": _random,
    "tuning": _tuning,
    "resize": partial(_by_case, [*_simple("resize", PEER, "torch", "floor"), _winner("resize")]),
    "resize-suites": _resize_suites,
    "release": _beside_release,
    "periodic": _periodic,
    "surroundings": _surroundings,
    "shrink": _shrink,
    "call": partial(_by_case, _simple("call", "torch")),
    "short": partial(_by_case, [*_simple("short", PEER), _winner("short")]),
    "bytes": partial(_by_case, [*_simple("bytes", PEER), _winner("bytes"), *_PILLOW]),
    "preprocess": partial(_by_case, [*_simple("preprocess", PEER), _winner("preprocess")]),
    "jpeg": _jpeg,
    "loader": partial(
        _by_case, [*_simple("loader"), _against("loader", "torchvision", "torchvision")]
    ),
    "thumbnails": _thumbnails,
    "sparse-few": _few_columns,
    "shuffle": partial(_by_case, _simple("shuffle", "torch", "copy")),
    "torch": partial(_by_case, _simple("torch", "torch")),
    "ladder": partial(_by_case, _simple("ladder")),
    "sweep": _sweep,
    "matmul": partial(_by_type, "matmul", ["f32", "bf16", "int8"]),
    "product-limits": _product_limits,
    "fusion": _fusion,
    "g8": partial(_by_case, [*_simple("g8", "peak"), _note("g8", "Memory")]),
    "conv": partial(_by_type, "conv", ["f32", "bf16", "int8"]),
    **{f"sparse-{shape}": partial(_sparse, shape) for shape in SHAPES},
    "sparse-70": _sparse_at_70,
    "sparse-csr": _against_csr,
    "sparse-pack": _packing,
    "models": _models,
    "model-files": _model_files,
    "model-sizes": partial(_by_case, _simple("model-sizes", unit="ns per pixel")),
    "quality": _quality,
    "restoring": _restoring,
    "architectures": partial(_by_case, _simple("architectures", "onnxruntime")),
    "upscale": partial(_by_case, [*_simple("upscale", PEER), _winner("upscale")]),
    "upscale-memory": partial(_by_case, _simple("upscale-memory", unit="MiB")),
}
