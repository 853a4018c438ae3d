"""The options that say how data is read."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from aia.core.errors import UsageError
from aia.options.declaration import Column, Columns, Option, listed

FORMATS = (
    "csv", "tsv", "jsonl", "json", "parquet", "arrow", "xlsx", "xls", "xlsb", "ods", "fasttext", "snap", "ts",
    "ragged series", "arff", "libsvm", "vw", "stata", "spss", "sas", "text", "folder", "images", "voc",
)  # fmt: skip
# The names that --delimiter accepts. The ASCII unit separator occurs in no text, so it gives a single column.
DELIMITERS = {"tab": "\t", "\\t": "\t", "whitespace": " ", "none": "\x1f"}
# The reading options that only some kinds of data need. A command for other data leaves them out of its help.
FOR_IMAGES_AND_SERIES = ("image_set", "series_id", "time")
FOR_TABLES = ("category", "number", "decimal")


class SourceOptions(TypedDict, total=False):
    """The options of every command that reads data."""

    text: Annotated[
        Columns,
        Option(
            "The column of texts. Repeatable.",
            "COL",
            usually="inferred",
            repeatable=True,
        ),
    ]
    image_set: Annotated[str | None, Option("The split of a VOCdevkit, such as train or val.", "NAME")]
    format: Annotated[
        str | None,
        Option("The file format, such as csv, jsonl or text.", "NAME", usually="inferred"),
    ]
    encoding: Annotated[
        str | None, Option("The encoding of text files, such as utf-8 or cp1252.", "NAME", usually="inferred")
    ]
    delimiter: Annotated[
        str | None,
        Option("The separator between cells: a character, tab, whitespace or none.", "C", usually="inferred"),
    ]
    quote: Annotated[str | None, Option("The quote character around cells, or none.", "C", usually='"')]
    decimal: Annotated[str | None, Option("The decimal mark: . or ,", "C", usually="inferred")]
    header: Annotated[bool | None, Option("Whether the first row names the columns.", usually="inferred")]
    skip_lines: Annotated[
        int | None,
        Option(
            "How many lines to skip above the table, such as a title.", "N", usually="inferred", at_least=0
        ),
    ]
    member: Annotated[
        str | Sequence[str] | None,
        Option("Read only these files of an archive or a folder. Repeatable.", "GLOB", repeatable=True),
    ]
    sheet: Annotated[str | None, Option("The sheet to read from a workbook.", "NAME", usually="inferred")]
    records: Annotated[
        str | None,
        Option(
            "The key that holds the list of rows in a JSON object, such as feed.entry.",
            "KEY",
            usually="inferred",
        ),
    ]
    ignore: Annotated[
        Columns, Option("Leave a column out, such as an id. Repeatable.", "COL", repeatable=True)
    ]
    category: Annotated[
        Columns,
        Option(
            "Read this column as categories, even if it holds numbers. Repeatable.", "COL", repeatable=True
        ),
    ]
    number: Annotated[
        Columns, Option("Read this column as numbers or dates. Repeatable.", "COL", repeatable=True)
    ]
    date_order: Annotated[
        str | None,
        Option(
            "Whether a date like 01/02/2024 has its day or its month first.",
            choices=("dmy", "mdy"),
            usually="inferred",
        ),
    ]
    missing: Annotated[
        str | Sequence[str] | None,
        Option(
            "The words that mean a missing value, separated by commas. Give '' to read NA and the like as ordinary "
            "values.",
            "WORDS",
            usually="NA, NULL, ? and the like, or the words that a model was trained with",
            may_be_empty=True,
        ),
    ]
    class_numbers: Annotated[
        bool,
        Option(
            "Read the numeric codes of a Hugging Face, Stata or SPSS file, and not their names.",
            default=False,
        ),
    ]
    series_id: Annotated[
        Column, Option("If each row is one step of a series: the column that identifies the series.", "COL")
    ]
    time: Annotated[
        Column,
        Option("With --series-id: the column that orders the steps.", "COL", usually="the rows' order"),
    ]


class ReadOptions(SourceOptions, total=False):
    """The options of the commands that read every row."""

    strict: Annotated[bool, Option("Stop at the first row that cannot be used.", default=False)]
    max_skipped: Annotated[
        str | None,
        Option(
            "Fail if more than this share of the rows is malformed.",
            "SHARE",
            usually="5% if the command reads true labels; otherwise it fails only if most rows are skipped",
        ),
    ]


class LabelledReadOptions(ReadOptions, total=False):
    """The options of the commands that need true labels."""

    label: Annotated[
        Column, Option("The column of true labels, by name or by number from 0.", "COL", usually="inferred")
    ]
    min_parts: Annotated[int | None, Option("Keep only rows of at least N parts.", "N", at_least=1)]
    max_parts: Annotated[int | None, Option("Keep only rows of at most N parts.", "N", at_least=1)]


def check_source_options(options: SourceOptions) -> None:
    delimiter, quote, encoding = options.get("delimiter"), options.get("quote"), options.get("encoding")
    if (name := options.get("format")) not in (None, *FORMATS):
        raise UsageError.of('{--format} cannot be "{}". Choose from: {}.', name, ", ".join(FORMATS))
    if delimiter not in (None, *DELIMITERS) and not _is_mark(delimiter):
        raise UsageError.of(
            "{--delimiter} cannot be {}. Give one ASCII punctuation mark, tab, whitespace or none.",
            repr(delimiter),
        )
    if quote not in (None, "none") and not (_is_mark(quote) and quote not in (" ", "\t")):
        raise UsageError.of("{--quote} cannot be {}. Give one ASCII punctuation mark, or none.", repr(quote))
    if delimiter == (quote or '"') != "none":
        raise UsageError.of("{--delimiter} and {--quote} cannot be the same character.")
    if (decimal := options.get("decimal")) not in (None, ".", ","):
        raise UsageError.of("{--decimal} cannot be {}. Give . or ,", repr(decimal))
    if (header := options.get("header")) not in (None, True, False):
        raise UsageError(f"header cannot be {header!r}. Give True or False.")
    if options.get("series_id") is not None and dict(options).get("task") not in (None, "series"):
        raise UsageError.of("{--series-id} combines rows into series, so it goes only with {--task series}.")
    if options.get("time") is not None and options.get("series_id") is None:
        raise UsageError.of(
            "{--time} orders the steps of each series. Say which rows are one series with {--series-id}."
        )
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError, TypeError) as error:
        raise UsageError.of(
            "{--encoding} cannot be {}. Give one of Python's codecs, such as utf-8, cp1252 or shift_jis.",
            repr(encoding),
        ) from error


def missing_words(options: SourceOptions) -> list[str] | None:
    """Returns the words that --missing declares to mean a missing value, or None if it was not given.

    >>> missing_words({"missing": "n.d., -999"}), missing_words({"missing": ""}), missing_words({})
    (['n.d.', '-999'], [], None)
    """
    if (given := options.get("missing")) is None:
        return None
    words = given.split(",") if isinstance(given, str) else map(str, listed(given))
    return [word.strip() for word in words if word.strip()]


def _is_mark(given: object) -> bool:
    return (
        isinstance(given, str)
        and len(given) == 1
        and given.isascii()
        and not given.isalnum()
        and given not in "\0\r\n"
    )


def check_sizes(options: LabelledReadOptions) -> None:
    fewest, most = options.get("min_parts"), options.get("max_parts")
    if fewest and most and fewest > most:
        raise UsageError.of(
            "{--min-parts} is above {--max-parts}, so no item would be kept.",
            min_parts=fewest,
            max_parts=most,
        )
