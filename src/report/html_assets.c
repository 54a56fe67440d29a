/* The page's style sheet and script. Each comes in parts, since C limits the length of a string. */
#include "report/html.h"

/* `--mark` colours what is followed: the first tensor's dims in one hue, and the other side's in a
 * second that the colour-blind can tell from it. */
static const char colours[] =
    ":root{color-scheme:light dark;--paper:#f5f6f8;--card:#fff;--wash:#f2f4f7;--ink:#1b2028;"
    "--faint:#5d6675;--line:#d9dee5;--error:#c62a37;--warning:#946200;--note:#23699e;"
    "--good:#1b7a43;--one:#c2510a;--other:#1a66cc;--series-1:#3b82c4;--series-2:#e08a2e;"
    "--series-3:#3f9e6b;--series-4:#9a6ac8;--series-5:#d0566b;--series-6:#8a93a1;"
    "--mono:ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace}\n"
    "@media(prefers-color-scheme:dark){:root{--paper:#101318;--card:#191d24;--wash:#232831;"
    "--ink:#e5e9ef;--faint:#9aa4b2;--line:#333a46;--error:#ff808a;--warning:#e8b84a;"
    "--note:#74b7ec;--good:#62cf90;--one:#ffa257;--other:#70aeff;--series-1:#5fa3e0;"
    "--series-2:#eda455;--series-3:#5cbd89;--series-4:#b48ce0;--series-5:#e67c8e}\n"
    ".storage svg{filter:invert(.88) hue-rotate(180deg)}}\n"
    "body{--mark:var(--one)}.other{--mark:var(--other)}\n"
    ".error{--level:var(--error)}.warning{--level:var(--warning)}.note{--level:var(--note)}\n";

static const char page_style[] =
    "*{box-sizing:border-box}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1040px;margin:0 auto;padding:28px 20px 48px;overflow-wrap:anywhere}\n"
    "h1,h2,h3,h4,p,pre,ol,ul{margin:0;padding:0}ol,ul{list-style:none}\n"
    "code,pre{font:13px/1.5 var(--mono)}\n"
    "h1{font-size:28px;line-height:1.25;letter-spacing:-.01em}\n"
    "h2{font-size:18px;margin-bottom:4px}\n"
    "h2.test{font:600 14px/1.4 var(--mono);margin:28px 0 -6px}\n"
    "h4{font-size:13px;color:var(--faint);margin:20px 0 6px}\n"
    ".brand{font-size:13px;font-weight:600;color:var(--faint)}\n"
    ".lead{color:var(--faint);font-size:14px;margin:4px 0 10px}\n"
    ".scroll,section{overflow-x:auto}\n"
    "section,.finding{background:var(--card);border:1px solid var(--line);border-radius:10px;"
    "margin-top:16px}\n"
    "section{padding:18px 22px}section:empty{display:none}\n"
    "section h3{font-size:15px;margin:20px 0 4px}\n"
    "section table{border-collapse:collapse;width:100%;font-size:14px;"
    "overflow-wrap:normal}\n"
    "section :is(td,th){border-bottom:1px solid var(--line);padding:8px 14px 8px 0;"
    "text-align:left;vertical-align:top}\n"
    "section tbody tr:last-child td{border:0}\n"
    "section th{font-size:13px;color:var(--faint);white-space:nowrap}\n"
    "section td code{color:var(--faint);overflow-wrap:anywhere}\n"
    "section "
    "td[data-value]{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    "th button{all:unset;cursor:pointer}th button:focus-visible{outline:auto}\n"
    "th[aria-sort=ascending]::after{content:' \\25b4'}\n"
    "th[aria-sort=descending]::after{content:' \\25be'}\n"
    ".key{display:flex;flex-wrap:wrap;gap:2px 18px;font-size:13px;margin:8px 0}\n"
    ".key i{display:inline-block;width:10px;height:10px;border-radius:3px;margin-right:6px}\n";

/* On a narrow screen a row of these tables wraps, with its numbers above its line. */
static const char costs_style[] =
    ".costs{max-height:34em;overflow:auto}\n"
    ".costs th{position:sticky;top:0;background:var(--card)}\n"
    ".costs th:not(:last-child){text-align:right}\n"
    ".costs td:last-child{width:100%;overflow-wrap:anywhere}\n"
    ".costs i{display:inline-block;min-width:3.6em;font-style:normal;font-size:12px;"
    "color:var(--faint)}\n"
    "section .costs code.fix{color:var(--good);font-weight:600}\n"
    "tspan.quote{font:12px var(--mono);fill:var(--faint)}\n"
    "@media(max-width:640px){.costs tr{display:flex;flex-wrap:wrap}\n"
    "section .costs :is(td,th):not(:last-child){width:6.2em;font-size:13px;text-align:left;"
    "border:0;padding:8px 0 0}\n"
    "section .costs td:last-child{padding:2px 0 8px}section .costs th:last-child{border:0}\n"
    "tspan.quote{display:none}}\n";

static const char finding_style[] =
    "summary{cursor:pointer}\n"
    ".finding>summary{display:block;position:relative;padding:16px 44px 16px 22px}\n"
    ".finding>summary::-webkit-details-marker{display:none}\n"
    ".finding>summary::after{content:'';position:absolute;top:22px;right:22px;width:8px;height:8px;"
    "border:solid var(--faint);border-width:0 2px 2px 0;rotate:-45deg}\n"
    ".finding[open]>summary{border-bottom:1px solid var(--line)}\n"
    ".finding[open]>summary::after{rotate:45deg}\n"
    ".finding h3{font-size:18px;line-height:1.35;margin-top:6px}\n"
    ".labels{display:flex;flex-wrap:wrap;align-items:baseline;gap:2px 12px;font-size:13px;"
    "color:var(--faint)}\n"
    ".labels b,.deed b{font-size:12px;padding:1px 8px;border-radius:10px;white-space:nowrap;"
    "color:var(--card);background:var(--level)}\n"
    ".labels b{text-transform:capitalize}.labels code{color:var(--level)}\n"
    ".body{padding:0 22px 20px;display:flow-root}\n"
    ".because{white-space:pre-wrap}\n"
    ".fixes li{display:flex;flex-wrap:wrap;align-items:center;gap:2px 14px;margin-top:8px}\n"
    ".fixes div{display:flex;align-items:center;gap:14px;padding:6px 6px 6px 12px;"
    "border-radius:7px;background:color-mix(in srgb,var(--good) 11%,var(--card))}\n"
    ".fixes code{color:var(--good);font-weight:600;user-select:all}\n"
    ".fixes span{font-size:14px;color:var(--faint)}\n"
    ".copy{font:12px system-ui,sans-serif;flex:none;width:60px;padding:3px 0;cursor:pointer;"
    "color:var(--ink);background:var(--card);border:1px solid var(--line);border-radius:5px}\n"
    ".finding footer{border-top:1px solid var(--line);padding:8px 22px;font-size:14px}\n"
    "footer summary{font-size:13px;color:var(--faint);padding:3px 0}\n"
    "footer details>:not(summary){margin:6px 0 12px}footer p{max-width:75ch}\n"
    "footer pre{font-size:12px}.storage svg{display:block}\n";

/* A row is as high as its words, and the bands stretch to fill it. */
static const char flow_style[] =
    ".flow h4{margin-bottom:10px}.flow h4 span{color:var(--mark)}\n"
    ".flow h4 small{font-size:12px;font-weight:400;margin-left:12px}\n"
    ".flow li{display:grid;grid-template:'boxes words' auto 'bands words' 1fr 'bands folded' auto"
    "/min(var(--width),45%) minmax(0,1fr);column-gap:16px}\n"
    ".flow li:not(:last-child){min-height:60px}.flow svg{width:100%;overflow:visible}\n"
    ".boxes{grid-area:boxes}.bands{grid-area:bands;height:0;min-height:100%}\n"
    ".words{grid-area:words;margin:-3px 0 12px}li:last-child .words{margin-bottom:0}\n"
    "li>.folded{grid-area:folded;margin:-10px 0 10px}li:last-child>.folded{margin:0}\n"
    ".band{fill:var(--faint);opacity:.16}.band.marked{fill:var(--mark);opacity:.36}\n"
    ".dim rect{fill:var(--wash);stroke:var(--line)}\n"
    ".boxes text{font:13px var(--mono);fill:var(--ink)}.dim text{text-anchor:middle}\n"
    ".dim.marked rect{fill:var(--mark);stroke:var(--mark)}\n"
    ".dim.marked text{fill:var(--card);font-weight:700}\n"
    ".dim text.stride{font-size:10px;font-weight:400}\n"
    "text.tag{fill:var(--faint)}text.tag.marked{fill:var(--mark);font-weight:700}\n"
    ".line{padding:4px 12px;border-left:3px solid transparent;border-radius:0 7px 7px 0}\n"
    ".line+.line{margin-top:4px}.body>.line,.meeting{margin-top:16px}\n"
    ".line:is(.related,.blamed,.site){padding-block:7px;background:var(--wash);"
    "border-color:var(--line)}\n"
    ".line.blamed{border-color:var(--level);"
    "background:color-mix(in srgb,var(--level) 9%,var(--card))}\n"
    ".source{display:block;white-space:pre-wrap}.blamed .source{font-weight:700}\n"
    ".where{display:flex;flex-wrap:wrap;align-items:baseline;gap:0 12px;color:var(--faint)}\n"
    ".where,.where code,.folded{font-size:12px}.module::before{content:'in '}\n"
    ".where:first-child code{font-size:13px;color:var(--ink)}\n"
    ".folded{color:var(--faint);font-style:italic;padding:6px 15px 0}\n"
    ".line+.folded{padding-top:0}\n"
    ".deed{font-size:14px;margin-top:4px}.deed b{margin-right:8px}\n"
    ".site:not(.blamed) .deed b{background:var(--faint)}\n"
    ".meeting{display:flex;flex-wrap:wrap;align-items:center;gap:8px 24px}\n"
    ".meeting .line{flex:1 1 320px}\n"
    ".sides{border-spacing:5px 3px;white-space:nowrap;font:13px/24px var(--mono)}\n"
    ".sides th{font:600 13px system-ui,sans-serif;text-align:left;color:var(--mark);"
    "padding-right:6px}\n"
    ".sides td{text-align:center;padding:0}\n"
    ".sides .dim{padding:0 9px;border:1px solid var(--line);border-radius:5px;"
    "background:var(--wash)}\n"
    ".sides .marked{color:var(--card);background:var(--mark);border-color:var(--mark);"
    "font-weight:700}\n"
    ".wanted .dim{border-style:dashed}.wanted .marked{color:var(--mark);background:none}\n"
    ".sides .tag{color:var(--mark);font-weight:700;text-align:left;padding-left:4px}\n"
    ".unequal{font:700 18px/16px system-ui,sans-serif;color:var(--level)}\n";

/* On a narrow screen each line stands above its shape, and the bands pass behind it. */
static const char narrow_style[] =
    "@media(max-width:640px){body{padding:18px 8px 32px}header,h2.test{padding:0 6px}\n"
    "h1{font-size:24px}.finding h3{font-size:16px}\n"
    ".finding>summary{padding-left:14px}.body,.finding footer,section{padding-inline:14px}\n"
    ".flow li{grid-template:'words words' auto 'boxes .' auto 'bands folded' minmax(22px,auto)"
    "/min(var(--width),100%) minmax(0,1fr);column-gap:0}\n"
    ".flow li:last-child{grid-template-rows:auto}.flow li .words{margin:0 0 6px}\n"
    ".flow li>.folded{grid-column:1/3;margin:0;padding:3px 0;text-align:right}\n"
    ".line{padding-inline:8px}.words>:is(.folded,.line:not(.blamed)){background:var(--wash)}\n"
    ".words>.folded{padding:4px 11px;border-radius:0 7px 7px 0}\n"
    "}\n";

/* Copying a selection works in a notebook's frame too, where the clipboard's interface may not. */
static const char script[] =
    "for (const button of document.querySelectorAll('.copy')) {\n"
    "  button.hidden = false;\n"
    "  button.onclick = () => {\n"
    "    getSelection().selectAllChildren(button.parentNode.firstChild);\n"
    "    button.textContent = document.execCommand('copy') ? 'Copied' : 'Selected';\n"
    "    setTimeout(() => button.textContent = 'Copy', 1500);\n"
    "  };\n"
    "}\n"
    "for (const heading of document.querySelectorAll('thead th')) heading.onclick = () => {\n"
    "  const sign = heading.getAttribute('aria-sort') === 'descending' ? 1 : -1;\n"
    "  for (const other of heading.parentNode.cells) other.removeAttribute('aria-sort');\n"
    "  heading.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');\n"
    "  const key = row => (cell => cell.dataset.value ?? cell.textContent)"
    "(row.cells[heading.cellIndex]);\n"
    "  const body = heading.closest('table').tBodies[0];\n"
    "  body.append(...[...body.rows].sort((a, b) =>\n"
    "    sign * key(a).localeCompare(key(b), 'en', {numeric: true})));\n"
    "};\n";

void swi_html_style(swi_text *page) {
    swi_text_printf(page, "<style>\n%s%s%s%s%s%s</style>\n", colours, page_style, costs_style,
                    finding_style, flow_style, narrow_style);
}

void swi_html_script(swi_text *page) {
    swi_text_printf(page, "<script>\n%s</script>\n", script);
}
