//! A line with any number of points, thinned to those that show.

/// Finer than the widest plot.
const COLUMNS: f64 = 1500.0;

/// Keeps the first, lowest, highest and last point of each column.
#[derive(Clone)]
pub(super) struct Outline {
    column_width: f64,
    points: Vec<(f64, f64)>,
    open: Option<(f64, [(f64, f64); 4])>,
}

impl Outline {
    /// For points that span this much.
    pub fn new(width: f64) -> Outline {
        Outline { column_width: width / COLUMNS, points: Vec::new(), open: None }
    }

    /// Points come from left to right.
    pub fn add(&mut self, point: (f64, f64)) {
        let column = (point.0 / self.column_width).floor();
        match &mut self.open {
            Some((open, [_, low, high, last])) if *open == column => {
                *low = if point.1 < low.1 { point } else { *low };
                *high = if point.1 > high.1 { point } else { *high };
                *last = point;
            }
            _ => {
                self.close();
                self.open = Some((column, [point; 4]));
            }
        }
    }

    fn close(&mut self) {
        if let Some((_, mut points)) = self.open.take() {
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            self.points.extend(points);
        }
    }

    pub fn points(mut self) -> Vec<(f64, f64)> {
        self.close();
        self.points.dedup();
        self.points
    }
}
