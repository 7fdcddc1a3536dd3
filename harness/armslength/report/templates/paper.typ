// The PDF's style. formats.py appends a call of `paper`, with all text as string literals.
#let warning = rgb("#b3260c")
#let joined(..parts) = [#parts.pos().join()]
#let prose(body) = [#parbreak()#body#parbreak()]
#let notice(body) = block(width: 100%, inset: 8pt, stroke: 1pt + warning, body)

#let chart(svg, alt) = layout(page => {
  let drawn(..size) = image(bytes(svg), format: "svg", alt: alt, ..size)
  let is-tall = measure(drawn(width: 0.7 * page.width)).height > 0.9 * page.height
  align(center, if is-tall { drawn(height: 0.9 * page.height) } else { drawn(width: 70%) })
})

#let sheet(head, rows) = block(above: 1em, below: 1em, breakable: rows.len() > 8, {
  set text(8pt, number-width: "tabular", hyphenate: false)
  // A long name may break anywhere. A hash stays whole, so that it can be copied.
  show regex("[^\\s\u{200b}-]{18,}"): it => {
    let is-hash = it.text.len() < 72 and it.text.contains(regex("[0-9a-f]{64}"))
    if is-hash { it } else { it.text.clusters().chunks(9).map(array.join).join("\u{200b}") }
  }
  table(
    columns: head.first().len(),
    inset: (x: 4pt, y: 3.5pt),
    stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(200) }),
    table.header(..head.first().map(strong)),
    ..rows.flatten(),
  )
})

#let paper(title, mark, body) = {
  set document(title: title, date: none)
  set page("a4", margin: 2.2cm, numbering: "1", header: align(center, text(9pt, warning, strong(mark))))
  set text(10pt, font: "Libertinus Serif", lang: "en")
  show heading: set block(above: 1.4em, below: 0.8em)
  body
}
