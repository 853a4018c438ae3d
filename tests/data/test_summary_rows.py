"""Lines of dashes and rows of totals are no items, and a patient who is called Total is one."""

import pyarrow as pa
import pytest

from aia.data.sources import open_sources
from aia.data.summary_rows import DASHES, TOTALS

WARD = "name,age,dose\nAnn,61,2.5\nBob,34,4\nCy,47,1\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (WARD + "Total,,\n", {3: TOTALS}),
        (WARD + "TOTAL:,142,7.5\n", {3: TOTALS}),
        (WARD + "Sum,47.3,7.5\n", {3: TOTALS}),
        (WARD + "Total,3,\n", {3: TOTALS}),
        (WARD + "Grand total,,9\n", {3: TOTALS}),
        (WARD + "-----,---,----\nTotal,,7.5\nAverage,47.3,2.5\n", {3: DASHES, 4: TOTALS, 5: TOTALS}),
        (WARD + "Total,,7.5\nDi,50,2\nEd,52,3\nTotal,,5\n", {3: TOTALS, 6: TOTALS}),
        ("name,age,dose\nTotal,95,6.5\nAnn,61,2.5\nBob,34,4\n", {0: TOTALS}),
        ("bed,name,age\n1,Ann,61\n2,Bob,34\n,Total,95\n", {2: TOTALS}),
        ("bed,age,dose\n1,61,\nTotal,50,\n2,34,\n", {1: TOTALS}),
        ("bed,age,dose\n---,---,---\n1,61,2.5\n2,34,4\n", {0: DASHES}),
        ("bed,age,dose\n-,-,-\n1,61,\n2,,\n", {0: DASHES}),
        ("bed,age,dose\n=====,,\n1,,\n2,,\n", {0: DASHES}),
        ("bed|age|dose\n:---|---:|:-:\n1|61|\n2|34|\n", {0: DASHES}),
        ("| bed | age |\n|-----|-----|\n| 1 | 61 |\n| 2 | 34 |\n", {0: DASHES}),
        (WARD + "Total (all wards) 2024,142,7.5\n", {3: TOTALS}),
        (WARD + "Total général,,7.5\n", {3: TOTALS}),
        (WARD + "All patients,142,7.5\n", {3: TOTALS}),
        (WARD + "Total Recall,,\n", {}),
        (WARD + "All Saints,58,7.5\n", {}),
        (WARD + "Total,58,3\n", {}),
        (WARD + "Total,,\nDi,50,2\n", {}),
        (WARD + "Sum,40,\nMean,30,2\n", {}),
        ("age,dose\n61,2.5\n-,-\n34,4\n", {}),
        ("surgery,cured\nPartial,1\nTotal,0\nTotal,1\nPartial,0\nTotal,1\n", {}),
        ("text,label\nFine.,good\n---,bad\nAverage,bad\nTotal,good\n", {}),
        ("text,stars\nFine.,5\nAwful.,2\naverage,3\n", {}),
    ],
    ids=lambda given: repr(given)[-32:],
)
def test_only_rows_that_are_no_items_are_set_aside(read, content, expected):
    assert read(content).broken == {row + 2: why for row, why in expected.items()}


def test_a_markdown_table_has_its_header_above_the_dashes(read):
    found = read("| bed | dose | scan |\n|---|---|---|\n| 1 | 0.1 | |\n| 2 | | |\n")
    assert found.source.columns[-3:] == ["bed", "dose", "scan"]


def test_a_total_is_found_below_more_rows_than_a_batch_holds(save):
    rows = "".join(f"name {chr(97 + row % 26)} and a long title,{row % 7}\n" for row in range(210_000))
    with open_sources(save(f"name,dose\n{rows}Total,630000\n")) as [source]:
        batches = list(source.read(["dose"]))
    assert len(batches) > 2
    assert [why for own in batches for why in own.broken.values()] == [TOTALS]


def test_a_frame_has_its_total_set_aside_and_a_list_of_texts_does_not(read_all):
    assert read_all(pa.table({"name": ["Ann", "Bob", "Total"], "dose": [1, 2, 3]}))[0].broken == {3: TOTALS}
    assert not read_all(pa.table({"text": ["---", "Fine.", "Total"]}))[0].broken
