//! An explanation as HTML, for a notebook.

use fusewise_page::{Cell, Column, Html, Table};

use crate::Explanation;

/// A plan through a long loop has hundreds of kernels that are much alike.
const MOST_ROWS: usize = 50;

impl Explanation {
    /// A table of the kernels, and under it the totals.
    pub fn html(&self) -> String {
        let mut table = Table::new([
            Column::number("kernel"),
            Column::code("reads, writes and domain"),
            Column::number("predicted"),
            Column::number("share"),
            Column::text("bound"),
        ]);
        for ((launch, prediction), number) in self.schedule.launches().zip(self.predictions()).zip(1..=MOST_ROWS) {
            table.row([
                number.to_string().into(),
                launch.kernel.to_string().into(),
                Cell::number(prediction.time.0, prediction.time),
                Cell::share(prediction.time.0 / self.predicted_seconds()),
                prediction.bound().name().into(),
            ]);
        }
        let (text, hidden) = (self.to_string(), self.kernels().saturating_sub(MOST_ROWS));
        let more = (hidden > 0).then(|| format!("and {hidden} more: print it to see them all"));
        let totals = text.lines().skip_while(|line| !line.contains("predicted to take"));
        let lines = more.as_deref().into_iter().chain(totals).map(|line| Html::text(line).inside("p", ""));
        (!table.is_empty()).then(|| table.html()).into_iter().chain(lines).collect::<Html>().to_string()
    }
}
