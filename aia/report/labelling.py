"""The text of `aia label`: a quote, or the summary of a run."""

import math

from aia.core.quoting import brief, listing, printable
from aia.core.units import amount, counted
from aia.labelling.results import LabelSummary, Quote, Summary, rounded_down
from aia.report.text import table

_MOSTLY_MISSED = 0.5
# A label is rare below this share of the rows that the average label has.
_RARE = 0.5
_MOST_LABELS_SHOWN = 30


def render_quote(quote: Quote) -> list[str]:
    lines = [f"{quote.rows:,} rows, with {quote.texts:,} different texts."]
    if quote.prompt is not None:
        prompt = (f"  {line}".rstrip() for line in printable(quote.prompt).split("\n"))
        lines += ["The prompt for the first row:", "", *prompt, ""]
    bill = amount(quote.bill)
    if quote.most > quote.bill * 1.001:
        bill = f"about {bill}, and at most {amount(quote.most)}"
    if quote.cheap_bill is not None:
        lines.append(
            f"The cheap model would cost {amount(quote.cheap_bill)} for every text. It may be asked about fewer."
        )
        bill += ", with the dear model alone"
    return [*lines, f"Labelling everything would cost {bill}. No call was made."]


def render_summary(summary: Summary) -> list[str]:
    lines = [
        f"The paid answers are in {printable(summary.journal)}.",
        *_by_label(summary),
        *render_warnings(summary),
    ]
    if summary.paid_texts == summary.texts:
        lines.append(
            f"Every row was paid for: {100 * summary.promised:g}% agreement could not be certified for less."
        )
    else:
        share, audited = summary.paid_rows / summary.rows, summary.audited_rows
        lines.append(
            f"Paid for {summary.paid_rows:,} of {summary.rows:,} rows ({share:.1%}), {audited:,} of them for the audit."
        )
    if summary.texts < summary.rows:
        lines[-1] += f" Equal texts were asked once, which made {summary.paid_texts:,} calls."
    if summary.cheap_texts:
        asked, rows = counted(summary.cheap_texts, "text"), counted(summary.cheap_rows, "unpaid row")
        lines.append(f"The cheap model was asked about {asked}, and its answer stands for {rows}.")
    sure = "" if summary.paid_texts == summary.texts else "With 95% confidence, at least "
    promise = f"{sure}{rounded_down(summary.certified)} of the rows agree with the paid model."
    return [*lines, _bill(summary), promise]


def _by_label(summary: Summary) -> list[str]:
    shown = summary.by_label
    if len(shown) > _MOST_LABELS_SHOWN:
        shown = sorted(shown, key=lambda own: -own.rows)[:_MOST_LABELS_SHOWN]
    rows = [["label", "rows", "paid", "audited", "estimated agreement (95% interval)"]]
    for own in shown:
        counts = (f"{count:,}" for count in (own.rows, own.paid_rows, own.audited_rows))
        rows.append([brief(own.label), *counts, _agreement(own)])
    return table(rows)


def _agreement(own: LabelSummary) -> str:
    if own.agreement is None or own.interval is None:
        return "?"
    low, high = own.interval
    if low == high:
        return rounded_down(own.agreement)
    return f"{own.agreement:.0%} ({math.floor(100 * low)} to {math.ceil(100 * high)})"


def render_warnings(summary: Summary) -> list[str]:
    warnings = [
        f"No label for {counted(rows, 'row')}: {summary.explained(why)}"
        for why, rows in summary.unlabelled.items()
    ]
    if summary.unpriced_calls:
        calls = counted(summary.unpriced_calls, "call")
        warnings.append(f"The bill leaves out {calls} that stated no cost. --price gives later ones a price.")
    if summary.unpriced_cheap_calls:
        calls = counted(summary.unpriced_cheap_calls, "cheap call")
        warnings.append(f"The bill and the saving leave out {calls}. --cheap-price gives later ones a price.")
    labels = summary.by_label
    if missed := [
        own.label for own in labels if own.agreement is not None and own.agreement < _MOSTLY_MISSED
    ]:
        warnings.append(
            f"Mostly missed: {listing(missed)}. The promise is for all rows together, "
            "so raise --agree to find more of a rare label."
        )
    rare = _RARE * summary.rows / len(labels)
    unmeasured = [own.label for own in labels if own.agreement is None and own.rows < rare]
    if unmeasured and summary.audited_rows and summary.paid_texts < summary.texts:
        warnings.append(
            f"The audit met no row of {listing(unmeasured)}. A label so rare may be mostly missed."
        )
    return [f"Warning: {warning}" for warning in warnings]


def _bill(summary: Summary) -> str:
    line = f"Bill: {amount(summary.bill)}"
    if summary.cheap_bill:
        line += f" ({amount(summary.bill - summary.cheap_bill)} dear and {amount(summary.cheap_bill)} cheap)"
    if summary.earlier_bill:
        line += f", of which {amount(summary.earlier_bill)} in earlier runs"
    if summary.unconfirmed_bill:
        line += f", and at most {amount(summary.unconfirmed_bill)} more for calls whose cost is not known"
    saving = 1 - summary.bill / summary.full_bill if summary.full_bill else 0
    if summary.paid_texts == summary.texts:
        return f"{line}. Saving: none."
    if not summary.promise_holds:  # the job is not done, so nothing is saved yet
        return f"{line}. Everything would cost about {amount(summary.full_bill)}."
    return f"{line}. Saving: {saving:.0%} of about {amount(summary.full_bill)} for everything."
