//! Results for people: as text, as Markdown and as an HTML page.
//! `speed` and `product` decide what a report says, and the renderers how it looks.

mod document;
mod html;
mod markdown;
mod plot;
mod speed;
mod text;
mod units;
