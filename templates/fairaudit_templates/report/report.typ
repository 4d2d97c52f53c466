// A report as a PDF. Everything comes in as JSON strings, which Typst never reads as markup.
#let report = json(bytes(sys.inputs.report))
#let (soft, rule, wash) = (rgb("#56616d"), rgb("#d9dee3"), rgb("#f4f6f8"))
#let tones = (
  "fail": (rgb("#a63d00"), rgb("#fdeee4")),
  "pass": (rgb("#0a5f94"), rgb("#e5f1f9")),
  "inconclusive": (rgb("#735400"), rgb("#fdf5d9")),
  "not-assessed": (rgb("#4b5563"), rgb("#eef0f3")),
)

#set document(title: report.title)
#set text(font: report.fonts, fallback: false, size: 9pt, fill: rgb("#1f2933"), lang: "en", ligatures: false, hyphenate: false)
#set page(paper: "a4", margin: (x: 17mm, top: 17mm, bottom: 21mm), footer: context text(7pt, soft)[
  Audit #report.digest #h(1fr) Page #counter(page).display() of #counter(page).final().first()
])
#show heading.where(level: 1): it => block(width: 100%, above: 16pt, below: 8pt, inset: (bottom: 4pt), stroke: (bottom: 1pt), sticky: true, text(12pt, it.body))
#show heading.where(level: 2): set text(10pt)
// A long word may break anywhere, so that it cannot run into the next cell.
#show regex("[^\\s]{24,}"): it => it.text.clusters().map(box).join(h(0pt))

#let worded(item) = [#if item.lead != "" [#strong(item.lead) ]#item.text]

#let words(item) = {
  if item.style == "heading" { heading(level: 2, item.text) }
  else if item.style == "bullet" { list(worded(item)) }
  else if item.style == "signature" { box(width: 30%, inset: (top: 34pt), stack(spacing: 4pt, line(length: 100%), item.text)); h(3%) }
  else if item.style == "paragraph" { block(sticky: item.text == "", worded(item)) }
  else {
    let tone = if item.style == "warning" { rgb("#d55e00") } else { rule }
    block(width: 100%, inset: 6pt, fill: wash, stroke: (left: 2.5pt + tone), worded(item))
  }
}

#let listing(item) = {
  if item.columns == () {
    grid(columns: (30%, 1fr), gutter: 7pt, ..item.rows.map(row => (text(soft, row.first()), row.last())).flatten())
  } else {
    set text(if item.columns.len() > 5 { 7pt } else { 8pt })
    let header = if item.columns.any(name => name != "") { (table.header(..item.columns.map(strong)),) } else { () }
    if item.caption != "" { block(sticky: true, below: 5pt, text(soft, item.caption)) }
    table(
      columns: item.widths.map(width => width * 1fr),
      inset: 3.5pt,
      stroke: (x, y) => (bottom: 0.5pt + rule),
      fill: (x, y) => if y < header.len() { wash } else if y - 1 in item.marked { tones.fail.last() },
      ..header,
      ..item.rows.flatten().map(cell => table.cell(breakable: false, cell)),
    )
  }
}

// A chart's label, on a line so long that it never wraps. `unit` is one point of the chart.
#let label-at(item, unit) = {
  let (side, share) = (start: (left, 0), middle: (center, 0.5), end: (right, 1)).at(item.anchor)
  let words = text(item.size * unit, black, top-edge: "baseline", item.text)
  let line = place(dx: -share * 900pt, box(width: 900pt, align(side, words)))
  place(top + left, dx: item.x * unit, dy: item.y * unit, rotate(item.angle * 1deg, origin: top + left, box(width: 0pt, height: 0pt, line)))
}

#let picture(item) = block(breakable: false, {
  layout(room => block({
    image(bytes(item.svg), format: "svg", width: 100%, alt: item.caption)
    for chart-label in item.labels { label-at(chart-label, room.width / item.width) }
  }))
  text(7.5pt, soft, item.caption)
})

// The blocks of the auditor's templates. An image without a size is as high as a logo.
#let part(items) = for item in items {
  if item.kind == "image" {
    let length(pixels) = if pixels == none { auto } else { calc.min(pixels * 0.75pt, 176mm) }
    let height = if item.width == none and item.height == none { 18mm } else { length(item.height) }
    block(image(read("/" + item.file, encoding: none), width: length(item.width), height: height, fit: "contain", alt: item.alt))
  } else if item.kind == "table" { listing(item) } else { words(item) }
}

#part(report.parts.letterhead)

#text(15pt, strong(report.title))

#text(soft, report.subtitle)

#if report.status != none {
  let (tone, tint) = tones.at(report.status)
  block(width: 100%, inset: 9pt, fill: tint, stroke: (left: 4pt + tone))[
    #text(13pt, tone, strong(upper(report.banner)))

    #text(10.5pt, report.headline)
  ]
}

#for section in report.sections {
  let content = {
    heading(section.title)
    for (kind, items) in section.runs {
      if kind == "chart" {
        grid(columns: (1fr, 1fr), gutter: 10pt, ..items.map(picture))
        for item in items.filter(item => item.table != none) { listing(item.table) }
      } else if kind == "table" { items.map(listing).join() }
      else { items.map(words).join() }
    }
  }
  if section.name == "signature" {
    part(report.parts.sections)
    block(breakable: false, width: 100%, content)
  } else { content }
}

#v(10pt)
#text(7.5pt, soft, part(report.parts.footer))
