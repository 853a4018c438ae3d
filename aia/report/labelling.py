"""The text of `aia label`: a quote, or the summary of a run."""

import math

from aia.core.quoting import brief, listing, printable
from aia.core.units import amount, counted
from aia.labelling.counting.results import CountSummary
from aia.labelling.results import LabelSummary, PromiseSummary, Quote, Summary, explained, rounded_down
from aia.labelling.shares import Share
from aia.report.text import table

NO_PRICE = "No price was given, so each call counts as 1."
_MOSTLY_MISSED = 0.5
_MOST_LABELS_SHOWN = 30


def render_quote(quote: Quote, is_priced: bool) -> list[str]:
    lines = [
        f"The data has {quote.rows:,} rows, with {quote.texts:,} different texts.",
        *render_prompt(quote.prompt),
    ]
    bill = amount(quote.bill)
    if quote.most > quote.bill * 1.001:
        bill = f"about {bill}, and at most {amount(quote.most)}"
    if quote.cheap_bill is not None:
        lines.append(
            f"The cheap model would cost {amount(quote.cheap_bill)} for all the texts. It may be asked about fewer."
        )
        bill += ", with the expensive model alone"
    if not is_priced:
        lines.append(NO_PRICE)
    return [*lines, f"Paying for every row would cost {bill}. No call was made."]


def render_prompt(prompt: str | None) -> list[str]:
    if prompt is None:
        return []
    lines = (f"  {line}".rstrip() for line in printable(prompt).split("\n"))
    return ["The prompt for the first row:", "", *lines, ""]


def render_summary(summary: Summary, is_priced: bool = True) -> list[str]:
    lines = [
        f"The paid answers are saved in {printable(summary.journal)}.",
        *_by_label(summary),
        *render_warnings(summary),
    ]
    if summary.paid_texts == summary.texts:
        lines.append("Every row was paid for.")
    else:
        share, audited = summary.paid_rows / summary.rows, summary.audited_rows
        lines.append(
            f"Paid for {summary.paid_rows:,} of {summary.rows:,} rows ({share:.1%}), {audited:,} of them for the audit."
        )
    if summary.texts < summary.rows:
        lines[-1] += f" Identical texts were sent only once, so that took {summary.paid_texts:,} calls."
    if summary.cheap_texts:
        asked, rows = counted(summary.cheap_texts, "text"), counted(summary.cheap_rows, "unpaid row")
        lines.append(f"The cheap model was asked about {asked}, and its answer is used for {rows}.")
    return [
        *lines,
        *[NO_PRICE] * (not is_priced),
        _bill(summary),
        *(promise_sentence(own, summary.paid_texts < summary.texts) for own in summary.promises),
    ]


def promise_sentence(own: PromiseSummary, is_bound: bool) -> str:
    label, share = own.label, rounded_down(own.certified)
    share = f"With 95% confidence, at least {share}" if is_bound else share
    if label is None:
        return f"{share} of the rows agree with the paid model."
    if not own.rows:
        return f'No row has the label "{brief(label)}".'
    if own.name == "recall":
        return f'{share} of the rows that the paid model would label "{brief(label)}" have that label.'
    return f'{share} of the rows labelled "{brief(label)}" would get that label from the paid model.'


def _by_label(summary: Summary) -> list[str]:
    shown = list(zip(summary.by_label, summary.shares, strict=True))
    if left_out := max(0, len(shown) - _MOST_LABELS_SHOWN):
        shown = sorted(shown, key=lambda own: -own[0].rows)[:_MOST_LABELS_SHOWN]
    rows = [["label", "rows", "paid", "share (95% interval)", "recall (95% interval)"]]
    for own, share in shown:
        rows.append(
            [brief(own.label), f"{own.rows:,}", f"{own.paid_rows:,}", share_cell(share), recall_cell(own)]
        )
    return table(rows) + [f"Add --summary FILE for the {counted(left_out, 'rarer label')}."] * bool(left_out)


def share_cell(own: Share) -> str:
    low, high = own.interval
    if low == high:
        return f"{own.share:.1%}"
    return f"{own.share:.1%} ({math.floor(1000 * low + 1e-6) / 10} to {math.ceil(1000 * high - 1e-6) / 10})"


def recall_cell(own: LabelSummary) -> str:
    if own.recall is None or own.interval is None:
        return "not measured"
    low, high = own.interval
    if low == high:
        return rounded_down(own.recall)
    return f"{own.recall:.0%} ({math.floor(100 * low)} to {math.ceil(100 * high)})"


def call_warnings(summary: Summary | CountSummary) -> list[str]:
    """Lists the causes of rows with no label, and the calls that the bill leaves out."""
    warnings = [
        f"No label for {counted(rows, 'row')}: {explained(why, summary.examples)}"
        for why, rows in summary.unlabelled.items()
    ]
    if summary.unpriced_calls:
        calls = counted(summary.unpriced_calls, "call")
        warnings.append(
            f"The bill leaves out {calls} whose cost was not reported. Give --price to count such calls from now on."
        )
    return warnings


def render_warnings(summary: Summary) -> list[str]:
    return [f"Warning: {warning}" for warning in label_warnings(summary)]


def label_warnings(summary: Summary) -> list[str]:
    warnings = call_warnings(summary)
    if summary.unpriced_cheap_calls:
        calls = counted(summary.unpriced_cheap_calls, "cheap call")
        warnings.append(
            f"The bill and the saving leave out {calls} of unknown cost. Give --cheap-price to count such calls from "
            "now on."
        )
    if missed := [
        own.label for own in summary.by_label if own.recall is not None and own.recall < _MOSTLY_MISSED
    ]:
        warnings.append(
            f"Most rows of these labels were missed: {listing(missed)}. To find the rows of one label, give --recall "
            "90% --positive LABEL."
        )
    return warnings


def bill_so_far(summary: Summary | CountSummary) -> str:
    line = f"The bill is {amount(summary.bill)}"
    if isinstance(summary, Summary) and summary.cheap_bill:
        expensive, cheap = amount(summary.bill - summary.cheap_bill), amount(summary.cheap_bill)
        line += f" ({expensive} for the expensive model and {cheap} for the cheap one)"
    if summary.earlier_bill:
        line += f", of which {amount(summary.earlier_bill)} was paid in earlier runs"
    if summary.unconfirmed_bill:
        line += f". Calls whose cost is not known may add at most {amount(summary.unconfirmed_bill)}"
    return line


def _bill(summary: Summary) -> str:
    line = bill_so_far(summary)
    if summary.paid_texts == summary.texts:
        return f"{line}. Nothing was saved."
    line += f". Paying for every row would cost about {amount(summary.full_bill)}"
    if summary.shortfall:  # the job is not done, so nothing is saved yet
        return f"{line}."
    if summary.bill >= summary.full_bill:
        return f"{line}, so nothing was saved."
    return f"{line}, so you saved {1 - summary.bill / summary.full_bill:.0%}."
