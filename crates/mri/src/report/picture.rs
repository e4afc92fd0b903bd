//! Grey pictures, held in the page itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use fusewise_page::{Html, escape};

pub(super) const STYLE: &str =
    "figure { display: inline-block; width: 352px; max-width: 100%; margin: 8px 16px 8px 0; vertical-align: top; }
figure img { width: 100%; image-rendering: pixelated; }
figcaption { color: var(--faint); font-size: 13px; }
";

/// `shades` run from 0 to 1, in rows from the bottom up. `aspect` is the picture's width over its height.
pub(super) fn picture(shades: &[f64], columns: usize, aspect: f64, caption: &str) -> Html {
    let grey: Vec<u8> = shades.chunks(columns).rev().flatten().map(|shade| (255.0 * shade).round() as u8).collect();
    let mut file = Vec::new();
    let written = png::Encoder::new(&mut file, columns as u32, (grey.len() / columns) as u32).write_header();
    written.and_then(|mut writer| writer.write_image_data(&grey)).expect("whole rows, written to memory");
    let (data, caption, aspect) = (BASE64_STANDARD.encode(file), escape(caption), aspect.clamp(0.2, 5.0));
    Html::trusted(format!(
        "<figure><img alt=\"{caption}\" style=\"aspect-ratio:{aspect:.4}\" src=\"data:image/png;base64,{data}\">\
         <figcaption>{caption}</figcaption></figure>"
    ))
}
