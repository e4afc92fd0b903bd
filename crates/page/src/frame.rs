//! The page round a report's parts.

use std::fmt;

use crate::{Bars, Html, Plot, Table, escape};

pub(crate) const PALETTE: &str = include_str!("palette.css");
pub(crate) const CHART_STYLE: &str = include_str!("chart.css");
const STYLE: &str = include_str!("frame.css");
const SORTING: &str = include_str!("sorting.js");
const EMBEDDING: &str = include_str!("embedding.js");

/// The browser refuses to fetch anything for the page, whatever is in it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// A document. Its [`Display`](fmt::Display) is the whole file.
#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    headings: Vec<String>,
    body: Vec<Html>,
    styles: Vec<&'static str>,
    scripts: Vec<&'static str>,
}

impl Page {
    /// A page with nothing but its title.
    pub fn new(title: &str) -> Page {
        let (styles, scripts) = (vec![PALETTE, STYLE, CHART_STYLE], vec![SORTING, EMBEDDING]);
        Page { title: title.into(), headings: Vec::new(), body: Vec::new(), styles, scripts }
    }

    /// Adds markup.
    pub fn push(&mut self, html: Html) -> &mut Page {
        self.body.push(html);
        self
    }

    /// Starts a section, which is listed under the title.
    pub fn heading(&mut self, text: &str) -> &mut Page {
        self.headings.push(text.into());
        self.push(Html::trusted(format!("<h2 id=\"section-{}\">{}</h2>", self.headings.len(), escape(text))))
    }

    /// Starts a part of a section.
    pub fn subheading(&mut self, text: &str) -> &mut Page {
        self.push(Html::text(text).inside("h3", ""))
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: &str) -> &mut Page {
        self.push(Html::text(text).inside("p", ""))
    }

    /// Adds a paragraph of small print.
    pub fn note(&mut self, text: &str) -> &mut Page {
        self.push(Html::text(text).inside("p", "note"))
    }

    /// Adds a list.
    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Page {
        let items = items.into_iter().map(|item| Html::text(item.as_ref()).inside("li", ""));
        self.push(items.collect::<Html>().inside("ul", ""))
    }

    /// Adds a row of headline figures, each with its caption.
    pub fn figures(&mut self, figures: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> &mut Page {
        let cards = figures.into_iter().map(|(figure, caption)| {
            let parts = [Html::text(figure.as_ref()).inside("b", ""), Html::text(caption.as_ref())];
            Html::from_iter(parts).inside("div", "")
        });
        self.push(cards.collect::<Html>().inside("div", "figures"))
    }

    /// Adds a table.
    pub fn table(&mut self, table: &Table) -> &mut Page {
        self.push(table.html())
    }

    /// Adds a plot. Plots that follow one another sit side by side.
    pub fn plot(&mut self, plot: &Plot) -> &mut Page {
        self.push(plot.html())
    }

    /// Adds a bar chart.
    pub fn bars(&mut self, bars: &Bars) -> &mut Page {
        self.push(bars.html())
    }

    /// Adds a style sheet. It may use the colours `--paper`, `--panel`, `--ink`, `--faint`, `--rule` and `--c0` to `--c9`.
    pub fn style(&mut self, css: &'static str) -> &mut Page {
        self.styles.push(css);
        self
    }

    /// Adds a script, which runs once the page is there.
    pub fn script(&mut self, code: &'static str) -> &mut Page {
        self.scripts.push(code);
        self
    }

    /// Adds JSON for a script to read as the `textContent` of the element with this id.
    pub fn data(&mut self, id: &'static str, json: &str) -> &mut Page {
        // In JSON this character occurs only inside strings, where the escape means the same.
        let json = json.replace('<', "\\u003c");
        self.push(Html::trusted(format!("<script type=\"application/json\" id=\"{id}\">{json}</script>")))
    }

    /// The page inside a frame, for a notebook's cell, whose styles and scripts it then cannot meet.
    pub fn embedded(&self) -> Html {
        let (title, page) = (escape(&self.title), escape(&self.to_string()));
        Html::trusted(format!(
            "<iframe title=\"{title}\" style=\"width:100%;height:640px;border:0\" srcdoc=\"{page}\"></iframe>"
        ))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = escape(&self.title);
        writeln!(f, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">")?;
        writeln!(f, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">")?;
        writeln!(f, "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">")?;
        writeln!(f, "<title>{title}</title><style>\n{}</style></head>", self.styles.concat())?;
        writeln!(f, "<body><main><h1>{title}</h1>")?;
        if self.headings.len() > 2 {
            let link = |(heading, number): (&String, usize)| {
                Html::trusted(format!("<a href=\"#section-{number}\">{}</a>", escape(heading)))
            };
            writeln!(f, "{}", self.headings.iter().zip(1..).map(link).collect::<Html>().inside("nav", ""))?;
        }
        self.body.iter().try_for_each(|part| writeln!(f, "{part}"))?;
        writeln!(f, "</main>")?;
        self.scripts.iter().try_for_each(|script| writeln!(f, "<script>{{\n{script}\n}}</script>"))?;
        writeln!(f, "</body></html>")
    }
}
