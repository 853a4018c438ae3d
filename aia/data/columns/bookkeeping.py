"""The columns that a tool adds to its exports. None of them is the user's text or label."""

from collections.abc import Sequence

from aia.data.columns.names import fold

# For each tool, the columns by which its export is known, and then its other ones.
_TOOLS = {
    "Elasticsearch": ("_index _id", "_score _type _ignored _routing _version sort"),
    "Label Studio": (
        "annotations project",
        "id drafts predictions meta file_upload created_at updated_at updated_by inner_id total_annotations "
        "cancelled_annotations total_predictions comment_count unresolved_comment_count last_comment_updated_at "
        "comment_authors",
    ),
    "Label Studio's JSON-MIN and CSV": ("annotation_id annotator", "id created_at updated_at lead_time"),
    "Prodigy": ("_input_hash _task_hash", "options config _view_id _timestamp _annotator_id _session_id"),
    "Qualtrics": (
        "StartDate ResponseId Finished",
        "EndDate Status IPAddress Progress Duration_in_seconds RecordedDate RecipientLastName RecipientFirstName "
        "RecipientEmail ExternalReference LocationLatitude LocationLongitude DistributionChannel UserLanguage "
        "ResponseSet Name ExternalDataReference EmailAddress LocationAccuracy",
    ),
    "SurveyMonkey": (
        "Respondent_ID Collector_ID",
        "Start_Date End_Date IP_Address Email_Address First_Name Last_Name Custom_Data_1 date_created date_modified",
    ),
}


def bookkeeping(columns: Sequence[str]) -> set[str]:
    """Those of the columns that a tool has added.

    >>> sorted(bookkeeping(["_index", "_id", "_score", "_source.verdict"])), bookkeeping(["index", "id", "score"])
    (['_id', '_index', '_score'], set())
    """
    by_key = {_key(name): name for name in columns}
    found: set[str] = set()
    for marks, others in _TOOLS.values():
        if all(_key(name) in by_key for name in marks.split()):
            found.update(by_key[key] for key in map(_key, f"{marks} {others}".split()) if key in by_key)
    return found


def _key(name: str) -> str:
    return name if name.startswith("_") else fold(name)
