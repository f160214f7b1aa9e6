"""The `gcnpt` command."""

import io
import logging
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from gcnpt_lib import api
from gcnpt_lib.io import check_output, read_edge_list, write_output

app = typer.Typer(
    help="Embed or label the nodes of your own graph with pre-trained models. Nothing is trained.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

FORMATS = ".xlsx, .parquet, .jsonl, .graphml, .gml, .gexf, .net, .mtx, .adjlist or .sif"
Edges = Annotated[Path, Argument(help=f"A delimited edge list, or a {FORMATS} file.")]
Output = Annotated[Path, Option("--output", "-o", help="The .csv, .npz or .parquet file to write.")]
Source = Annotated[
    str | None, Option(help="Column of first endpoints (with no header: 1, 2, ...).")
]
Target = Annotated[str | None, Option(help="Column of second endpoints.")]
Weight = Annotated[str | None, Option(help="Column whose zeros are not edges; '' for none.")]
Columns = list[str] | None
Separator = Annotated[str | None, Option(help="One character, or 'tab'. Inferred by default.")]
Header = Annotated[
    bool | None, Option(help="Whether the edges have a header. Inferred by default.")
]
Bipartite = Annotated[
    bool | None, Option(help="Whether the two columns number different things, as users and items.")
]
IdAttribute = Annotated[str | None, Option(help="The node attribute that holds the node ids.")]
Encoding = Annotated[str, Option(help="The text encoding of the input.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]


@app.command()
def embed(
    edges: Edges,
    output: Output,
    encoder: Annotated[str, Option(help="all, denoise, centrality, cluster, or a path.")] = "all",
    layer: Annotated[int, Option(help="The layer to write: from 1, or -1 for the last.")] = -1,
    source: Source = None,
    target: Target = None,
    weight: Weight = None,
    separator: Separator = None,
    header: Header = None,
    bipartite: Bipartite = None,
    id_attribute: IdAttribute = None,
    encoding: Encoding = "utf-8",
    device: Device = "auto",
) -> None:
    """Write a vector for every node, describing the structure around it."""
    check_output(output, [edges, Path(encoder)])
    layout = _parse_layout(separator, encoding)
    options: dict[str, Any] = dict(layout, header=header, bipartite=bipartite)
    graph = read_edge_list(
        edges, source=source, target=target, weight=weight, id_attribute=id_attribute, **options
    )
    write_output(api.embed(graph, encoder, layer=layer, device=device), output)


@app.command()
def classify(
    edges: Edges,
    output: Output,
    labels: Annotated[
        Path | None, Argument(help="A table of node and label; an empty label means unknown.")
    ] = None,
    features: Annotated[
        Path | None, Option(help="A table keyed by node id, or an .npz with node and vectors.")
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column probability_<class> for each class.")
    ] = False,
    source: Source = None,
    target: Target = None,
    weight: Weight = None,
    node: Annotated[str | None, Option(help="Column of node ids in the labels.")] = None,
    label: Annotated[str | None, Option(help="Column of labels.")] = None,
    missing: Annotated[
        list[str] | None,
        Option(help="A label that means unknown; repeatable. With '', -1 or NA is a class."),
    ] = None,
    feature_id: Annotated[str | None, Option(help="Column of node ids in the features.")] = None,
    drop: Annotated[Columns, Option(help="A feature column to leave out; repeatable.")] = None,
    keep: Annotated[Columns, Option(help="A feature column never to exclude; repeatable.")] = None,
    categorical: Annotated[Columns, Option(help="A column of categories; repeatable.")] = None,
    decimal: Annotated[str | None, Option(help="The features' decimal mark: . or ,")] = None,
    separator: Separator = None,
    header: Header = None,
    labels_header: Annotated[bool | None, Option(help="Whether the labels have a header.")] = None,
    features_header: Annotated[bool | None, Option(help="The same for the features.")] = None,
    bipartite: Bipartite = None,
    id_attribute: IdAttribute = None,
    label_attribute: Annotated[
        str | None, Option(help="The node attribute that holds the labels, instead of LABELS.")
    ] = None,
    encoding: Encoding = "utf-8",
    device: Device = "auto",
) -> None:
    """Write a label and a confidence for every node, from the known labels of a few."""
    if labels is None and label_attribute is None:
        raise typer.BadParameter("give LABELS or --label-attribute")
    check_output(output, filter(None, [edges, labels, features]))
    layout = _parse_layout(separator, encoding)
    options: dict[str, Any] = dict(layout, header=header, bipartite=bipartite)
    graph = read_edge_list(
        edges, source=source, target=target, weight=weight, id_attribute=id_attribute, **options
    )
    predictions = api.classify(
        graph,
        None if label_attribute and labels == edges else labels,
        features=features,
        probabilities=probabilities,
        node=node,
        label=label,
        missing=missing,
        feature_id=feature_id,
        drop=drop,
        keep=keep,
        categorical=categorical,
        decimal=decimal,
        header=labels_header,
        features_header=features_header,
        label_attribute=label_attribute,
        device=device,
        **layout,
    )
    write_output(predictions, output)


def _parse_layout(separator: str | None, encoding: str) -> dict[str, Any]:
    return {"separator": "\t" if separator in ("tab", r"\t") else separator, "encoding": encoding}


def translate_options(message: str) -> str:
    """Rewrite the Python keywords in a message as flags: `drop='a'` becomes --drop 'a'."""

    def format_flag(match: re.Match[str]) -> str:
        is_graph_option, name, value = match.groups()
        name = "labels_header" if name == "header" and not is_graph_option else name
        flag = ("--no-" if value == "False" else "--") + name.replace("_", "-")
        return flag if value in ("True", "False", "...") else f"{flag} {value}"

    message = re.sub(r" \(in Python, `.*?`\)", "", message)
    return re.sub(r"`(Graph\.read\()?(\w+)=(.*?)(?(1)\))`", format_flag, message)


class FlagFormatter(logging.Formatter):
    """Formats a log record with its options as flags."""

    def format(self, record: logging.LogRecord) -> str:
        return translate_options(record.getMessage())


def main() -> None:
    """Run the command. The summary goes to stdout, so that an error is the only line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal may be unable to encode an id
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(FlagFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("gcnpt_lib").setLevel(logging.INFO)
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {translate_options(' '.join(str(error).splitlines()))}")
    except MemoryError:
        sys.exit("error: out of memory")


if __name__ == "__main__":
    main()
