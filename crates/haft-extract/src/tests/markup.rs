use super::{Format, html};

#[track_caller]
fn check(format: Format, cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        assert_eq!(html(source, format, true).unwrap().content, *expected, "{source}");
    }
}

#[test]
fn blocks() {
    check(
        Format::Markdown,
        &[
            (
                "<h2>A <i>b</i><br>c<a href=#a>¶</a></h2><p>d\n e<p>f<br>g<br><br>h",
                "## A *b* c\n\nd e\n\nf\ng\n\nh",
            ),
            ("<h1></h1><ul><li></ul><b> </b><p>a", "a"),
            ("<ul><li>a<ul><li>b</ul><li><p>c<p>d</ul>e", "- a\n  - b\n- c\n\n  d\n\ne"),
            (
                "<ol reversed><li>a<li>b</ol><ol><li value=9>c<li>d</ol>",
                "2. a\n1. b\n\n9. c\n10. d",
            ),
            ("<ol type=a><li>x<li>y</ol><ol type=I start=4><li>z</ol>", "a. x\nb. y\n\nIV. z"),
            (
                "<div role=table><div role=row><span role=cell>A</span><span role=cell>12</span></div>\
                 <div role=row><span role=cell>B</span><span role=cell>34</span></div></div>",
                "| A | 12 |\n| --- | --- |\n| B | 34 |",
            ),
            (
                "<div role=grid><div role=row><span role=columnheader>A</span>\
                 <span role=cell>1</span>stray</div></div>",
                "A\n1\nstray",
            ),
            ("<ol start=9><li>a<li>b<br>c</ol>", "9. a\n10. b\n    c"),
            (
                "a<blockquote><p>b<blockquote>c</blockquote></blockquote>d",
                "a\n\n> b\n>\n> > c\n\nd",
            ),
            ("<dl><dt>a<dd>b</dl><hr>", "a\n\nb\n\n---"),
            ("<p># a<p>```<p>#1 a_b Vec&lt;T&gt;", "\\# a\n\n\\```\n\n#1 a_b Vec<T>"),
            ("a<script>b</script><style>c</style><!-- d --><template>e</template>f", "af"),
            ("<b>a<p>b</b>c</p>", "**a**\n\n**b**c"),
            ("<table>a<tr><td>b</table>", "a\n\nb"),
            ("a<b> b <b>c</b> </b>10<sup>6</sup> <del>d</del>", "a **b c** 10^6 ~~d~~"),
        ],
    );
}

#[test]
fn links() {
    check(
        Format::Markdown,
        &[
            ("<a href=../a?b=1&amp;c>d</a>", "[d](https://example.com/a?b=1&c)"),
            ("<a href=#b>a</a>", "[a](https://example.com/docs/page.html#b)"),
            ("<base href=//cdn.test/v2/><a href='a b)'>c</a>", "[c](https://cdn.test/v2/a%20b%29)"),
            ("<a href=javascript:go()>a</a> <a name=b>b</a><a href=/c></a>", "a b"),
            (
                "<a href=/a><h3>b</h3>c</a>",
                "### [b](https://example.com/a)\n\n[c](https://example.com/a)",
            ),
            ("<code><a href=/a>b</a></code>", "[`b`](https://example.com/a)"),
            ("<img src=/a alt='A map'><img src=/b>", "![A map](https://example.com/a)"),
            ("<img src='data:image/png;base64,AA' alt=a>", "a"),
        ],
    );
}

#[test]
fn code() {
    check(
        Format::Markdown,
        &[
            (
                "<pre><code class=language-py>if a:\n\tb  \n\n\n  <b>c</b> &lt;\n</code></pre>",
                "```py\nif a:\n\tb  \n\n\n  c <\n```",
            ),
            ("<div class=highlight-c><div><pre>a</pre></div></div>", "```c\na\n```"),
            ("<pre class='brush: js'>a<br> b</pre>", "```js\na\n b\n```"),
            ("<pre><div>a</div><div> b</div></pre>", "```\na\n b\n```"),
            ("<pre>```\na\n```</pre>", "````\n```\na\n```\n````"),
            ("<ul><li>a<pre>b\n c</pre></ul>", "- a\n\n  ```\n  b\n   c\n  ```"),
            ("a<code> b*c </code>d <code>`</code>", "a `b*c` d `` ` ``"),
        ],
    );
}

#[test]
fn tables() {
    check(
        Format::Markdown,
        &[
            (
                "<table><caption>a<tr><th>b<th>c<tr><td><p>d<p>e<td><code>f|g</code></table>",
                "a\n\n| b | c |\n| --- | --- |\n| d e | `f\\|g` |",
            ),
            (
                "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g</table>",
                "| a |  | b |\n| --- | --- | --- |\n| c | d | e |\n|  | f | g |",
            ),
            ("<table><tr><th>a<tr><td>b<td>c</table>", "| a |  |\n| --- | --- |\n| b | c |"),
            // These only lay things out.
            ("<table><tr><td>a<td><pre>b\n c</pre><tr><td>d</table>", "a\n\n```\nb\n c\n```\n\nd"),
            ("<table><tr><td><h1>a</h1>b</table>", "# a\n\nb"),
        ],
    );
}

#[test]
fn plain_text() {
    check(
        Format::Text,
        &[
            (
                "<h1>a</h1><p><b>b</b> <a href=/c>c</a> <code>d</code><img src=e alt=e>",
                "a\n\nb c d",
            ),
            ("Ge&shy;zei&shy;ten &shy; a", "Gezeiten a"),
            ("<ul><li>a</ul><pre>b\n  c</pre>", "- a\n\nb\n  c"),
            ("<table><tr><th>a<th>b<tr><td>c<td>d</table>", "a\tb\nc\td"),
        ],
    );
}

#[test]
fn notation_keeps_its_meaning() {
    let cases = [
        ("10<sup>6</sup> 2<sup>n+1</sup> 101<sub>2</sub>", "10^6 2^(n+1) 101_2"),
        ("1<sup>st</sup> H<sub>2</sub>O", "1st H2O"),
        ("<math><mfrac><mn>1</mn> <mn>2</mn></mfrac></math>", "(1/2)"),
        ("<math><msqrt><msup><mi>x</mi><mn>3</mn></msup></msqrt></math>", "sqrt(x^3)"),
        (
            "<span><math><semantics><mi>x2</mi><annotation encoding=application/x-tex>x^2</annotation></semantics></math></span><span aria-hidden=true>x2</span>",
            "x^2",
        ),
    ];
    check(Format::Text, &cases);
    check(Format::Markdown, &cases);
}

#[test]
fn code_keeps_its_lines_and_loses_their_numbers() {
    check(
        Format::Text,
        &[
            ("<pre><code>a;</code><code>b;</code></pre>", "a;\nb;"),
            ("<pre><a href=#1>1</a>a\n<span class=lineno>2</span>b\n<b>3</b></pre>", "a\nb\n3"),
        ],
    );
}

#[test]
fn cells_keep_their_code_and_icons() {
    for (cell, expected) in [
        ("<pre>x\ny</pre>", "`x`<br>`y`"),
        ("<svg aria-label=No><title>No</title></svg>", "No"),
        ("<input type=checkbox checked>", "[x]"),
        ("<i title=Yes></i>", "Yes"),
    ] {
        let source = format!("<table><tr><th>A<th>B<tr><td>a<td>{cell}</table>");
        check(
            Format::Markdown,
            &[(&source, &format!("| A | B |\n| --- | --- |\n| a | {expected} |"))],
        );
    }
}

#[test]
fn other_languages_served_as_html() {
    check(
        Format::Markdown,
        &[
            ("<?xml version='1.0'?><head><title/><script src='a.js'/></head><p>a</p>", "a"),
            ("{\"a\":  \"<b>&amp;\"}", "{\"a\":  \"<b>&amp;\"}"),
            ("[1] <b>a</b>", "[1] **a**"),
        ],
    );
}
