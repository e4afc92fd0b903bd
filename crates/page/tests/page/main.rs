//! Pages, tables and plots, judged by the text that they give.

use fusewise_page::{Axis, Bars, Cell, Column, Page, Plot, Table};

const MARKUP: &str = "</script><img src=\"x\">'&";

fn attribute(svg: &str, name: &str) -> Vec<f64> {
    let start = format!(" {name}=\"");
    svg.split(&start).skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn text_stays_text_wherever_it_is_put() {
    let mut table = Table::new([Column::text(MARKUP), Column::number(MARKUP)]);
    table.row([MARKUP.into(), Cell::number(1.0, MARKUP)]);
    let axis = || Axis::linear(MARKUP).format(|_| MARKUP.into());
    let plot = Plot::new(MARKUP, axis(), axis()).labelled_points(MARKUP, [(1.0, 1.0, MARKUP.into())]).diagonal(MARKUP);
    let mut page = Page::new(MARKUP);
    page.heading(MARKUP).heading(MARKUP).heading(MARKUP).subheading(MARKUP).paragraph(MARKUP).note(MARKUP);
    page.list([MARKUP]).figures([(MARKUP, MARKUP)]).data("data", &format!("{MARKUP:?}"));
    page.table(&table).plot(&plot).bars(&Bars::new(MARKUP, axis(), [MARKUP]).series(MARKUP, [1.0]));
    for text in [page.to_string(), page.embedded().to_string()] {
        assert!(!text.contains("<img"));
        assert_eq!(text.matches("<script").count(), text.matches("</script").count());
    }
    assert!(page.to_string().contains("&lt;/script&gt;&lt;img src=&quot;x&quot;&gt;&#39;&amp;"));
}

#[test]
fn a_table_is_aligned_as_text() {
    let mut table = Table::new([Column::text("name"), Column::number("share"), Column::code("source")]);
    table.row(["outer".into(), Cell::share(0.5), "a\nb".into()]).nested_row(1, ["in\u{1b}".into(), Cell::share(1.0)]);
    let lines = ["name    share  source", "outer   50.0%  a", "               b", "  in\u{fffd}  100.0%"];
    assert_eq!(table.to_string().lines().collect::<Vec<_>>(), lines);
}

#[test]
fn a_log_axis_spaces_decades_evenly_and_drops_what_it_cannot_show() {
    let points = [1.0, 10.0, 100.0, 0.0, -1.0, f64::NAN, f64::INFINITY].map(|x| (x, 1.0));
    let svg = Plot::new("", Axis::log(""), Axis::linear("")).points("", points).html().to_string();
    let [first, second, third] = attribute(&svg, "cx")[..] else { panic!("three points can be shown") };
    assert!(first < second && (2.0 * second - first - third).abs() < 0.3);
    assert!(svg.contains(">10<") && svg.contains(">50<"));
}

#[test]
fn no_data_puts_a_plot_out_of_its_frame() {
    let cases: [&[f64]; 6] = [&[], &[0.0], &[5.0, 5.0], &[-3.0, 1e-320], &[1e-90, 1e90], &[f64::MAX, f64::MIN]];
    for (values, axis) in cases.into_iter().flat_map(|values| [Axis::linear(""), Axis::log("")].map(|a| (values, a))) {
        let plot = Plot::new("", axis.clone(), axis.clone()).points("", values.iter().map(|&v| (v, v))).diagonal("");
        let bars = Bars::new("", axis, ["a", "b"]).series("", values.iter().copied());
        for svg in [plot.html().to_string(), bars.html().to_string()] {
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{values:?}: {svg}");
            assert!(attribute(&svg, "cx").iter().all(|x| (0.0..552.0).contains(x)), "{values:?}");
        }
    }
}
