"""The API reference as one web page, with no script and nothing from other hosts."""

from html import escape

_STYLE = """
:root { color-scheme: light dark; --rule: #8884; --tint: #8882; font: 15px/1.5 system-ui, sans-serif }
body { margin: 0; display: flex; align-items: start }
nav { position: sticky; top: 0; flex: 0 0 15rem; height: 100vh; overflow: auto; padding: 1rem;
      box-sizing: border-box; border-right: 1px solid var(--rule) }
nav a { display: block; color: inherit }
nav .h2 { margin-top: .8rem; font-weight: 600 }
nav .h3 { padding-left: .8rem; font-size: .9em }
main { min-width: 0; max-width: 62rem; padding: 0 2rem 4rem }
a { color: light-dark(#0b57d0, #8ab4f8); text-decoration: none }
a:hover { text-decoration: underline }
h2 { margin-top: 3rem; border-bottom: 1px solid var(--rule) }
h3 { margin-top: 2.2rem }
code { padding: .1em .3em; border-radius: 4px; background: var(--tint); font-size: .9em }
pre code { display: block; padding: .8rem; overflow: auto }
table { display: block; overflow: auto; border-collapse: collapse }
th, td { padding: .3rem .8rem .3rem 0; border-bottom: 1px solid var(--rule); text-align: left;
         vertical-align: top }
@media (max-width: 50rem) { nav { display: none } main { padding: 0 1rem 2rem } }
"""

HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}


def page(markdown: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default")  # has tables, and keeps HTML in the source as text
    tokens, contents = parser.parse(markdown), []
    for position, token in enumerate(tokens):
        if token.type == "heading_open" and token.tag != "h1":
            title = tokens[position + 1].content
            anchor = title.lower().replace(" ", "-")
            token.attrSet("id", anchor)
            contents.append(f'<a class="{token.tag}" href="#{escape(anchor)}">{escape(title)}</a>')
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Postbay API reference</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f'<nav><a href="openapi.json">openapi.json</a>{"".join(contents)}</nav>'
        f"<main>{parser.renderer.render(tokens, parser.options, {})}</main></html>"
    )
