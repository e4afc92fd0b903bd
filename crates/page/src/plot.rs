//! Points and lines on two axes.

use crate::canvas::{Canvas, Mark, text_width};
use crate::{Axis, Html, escape};

/// Width, and height of the area. Two of the first fit side by side on a page.
const HALF_PAGE: (f64, f64) = (552.0, 320.0);
const WHOLE_PAGE: (f64, f64) = (1110.0, 240.0);

/// With more points than this they are drawn small and faint, so that their density shows.
const CROWD: usize = 300;

#[derive(Clone, Debug)]
struct Series {
    name: String,
    mark: Mark,
    colour: usize,
    /// Each with its tooltip.
    points: Vec<(f64, f64, String)>,
}

/// A scatter or line plot. A series with an empty name is left out of the legend, and series with one name share a colour.
#[derive(Clone, Debug)]
pub struct Plot {
    title: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    annotations: Vec<(f64, f64, String)>,
    diagonal: Option<String>,
    size: (f64, f64),
}

impl Plot {
    /// A plot with nothing in it, half a page wide.
    pub fn new(title: &str, x: Axis, y: Axis) -> Plot {
        Plot { title: title.into(), x, y, series: Vec::new(), annotations: Vec::new(), diagonal: None, size: HALF_PAGE }
    }

    /// Makes it as wide as the page.
    pub fn wide(self) -> Plot {
        Plot { size: WHOLE_PAGE, ..self }
    }

    /// Sets its whole width, and the height of its area, in pixels.
    pub fn sized(self, width: f64, height: f64) -> Plot {
        Plot { size: (width, height), ..self }
    }

    /// Adds a series of dots.
    pub fn points(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        self.with(name, Mark::Points, unlabelled(points))
    }

    /// Adds a series of dots, each with the text that shows when it is pointed at.
    pub fn labelled_points(self, name: &str, points: impl IntoIterator<Item = (f64, f64, String)>) -> Plot {
        self.with(name, Mark::Points, points)
    }

    /// Adds a line through these points, in order.
    pub fn line(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        self.with(name, Mark::Line, unlabelled(points))
    }

    /// Adds a dashed grey line, to compare the data with.
    pub fn guide(self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        self.with(name, Mark::Guide, unlabelled(points))
    }

    /// Writes a few characters beside each of these points, which must be among those of a series.
    pub fn annotations(mut self, notes: impl IntoIterator<Item = (f64, f64, String)>) -> Plot {
        self.annotations.extend(notes.into_iter().filter(|&(x, y, _)| self.x.can_show(x) && self.y.can_show(y)));
        self
    }

    /// Gives both axes one range, and draws the guide on which they are equal.
    pub fn diagonal(self, name: &str) -> Plot {
        Plot { diagonal: Some(name.into()), ..self }
    }

    /// The plot, for a [`Page`](crate::Page).
    pub fn html(&self) -> Html {
        self.draw().html()
    }

    /// The plot as the text of an `.svg` file.
    pub fn standalone_svg(&self) -> String {
        self.draw().standalone_svg()
    }

    fn with(mut self, name: &str, mark: Mark, points: impl IntoIterator<Item = (f64, f64, String)>) -> Plot {
        let coloured = || self.series.iter().filter(|series| series.mark != Mark::Guide);
        let next = coloured().map(|series| series.colour + 1).max().unwrap_or(0);
        let colour = coloured().find(|series| series.name == name).map_or(next, |series| series.colour);
        let points = points.into_iter().filter(|&(x, y, _)| self.x.can_show(x) && self.y.can_show(y)).collect();
        self.series.push(Series { name: name.into(), mark, colour, points });
        self
    }

    fn draw(&self) -> Canvas {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let for_both = || points().filter(|_| self.diagonal.is_some());
        let across = self.x.scale(points().map(|point| point.0).chain(for_both().map(|point| point.1)));
        let up = self.y.scale(points().map(|point| point.1).chain(for_both().map(|point| point.0)));

        let legend = self.series.iter().map(|series| (series.name.as_str(), series.mark, series.colour));
        let legend = legend.chain(self.diagonal.iter().map(|name| (name.as_str(), Mark::Guide, 0)));
        let widest_tick = up.ticks.iter().map(|&tick| text_width(&self.y.write(tick))).fold(0.0, f64::max);
        let mut canvas = Canvas::new(&self.title, self.size, (34.0 + widest_tick, 28.0), legend);
        canvas.vertical_axis(&self.y, &up);
        canvas.horizontal_axis(&self.x, &across);

        let is_crowded = points().count() > CROWD;
        for Series { mark, colour, points, .. } in &self.series {
            let placed = points.iter().map(|(x, y, tooltip)| (canvas.x(&across, *x), canvas.y(&up, *y), tooltip));
            let shape = if *mark == Mark::Points {
                let (class, radius) = if is_crowded { (" crowd", 2.0) } else { ("", 4.0) };
                let dots: String = placed.map(|(x, y, tooltip)| dot(x, y, radius, tooltip)).collect();
                format!("<g class=\"{}{class}\">{dots}</g>", mark.class(*colour))
            } else {
                polyline(&mark.class(*colour), placed.map(|(x, y, _)| (x, y)))
            };
            canvas.draw(&shape);
        }
        for (x, y, text) in &self.annotations {
            canvas.text("label", (canvas.x(&across, *x) + 7.0, canvas.y(&up, *y) + 4.0), "start", text);
        }
        if self.diagonal.is_some() {
            let ends = [across.low.max(up.low), across.high.min(up.high)];
            let ends = ends.map(|value| (canvas.x(&across, value), canvas.y(&up, value)));
            canvas.draw(&polyline("guide", ends.into_iter()));
        }
        canvas
    }
}

fn unlabelled(points: impl IntoIterator<Item = (f64, f64)>) -> impl Iterator<Item = (f64, f64, String)> {
    points.into_iter().map(|(x, y)| (x, y, String::new()))
}

fn dot(x: f64, y: f64, radius: f64, tooltip: &str) -> String {
    let end = if tooltip.is_empty() { "/>".into() } else { format!("><title>{}</title></circle>", escape(tooltip)) };
    format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"{end}")
}

fn polyline(class: &str, points: impl Iterator<Item = (f64, f64)>) -> String {
    let points: String = points.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
    format!("<polyline class=\"{class}\" points=\"{points}\"/>")
}
