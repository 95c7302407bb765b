//! Finds the library's line behind a call, so that a failure can say where to look.

use std::any::type_name;
use std::backtrace::Backtrace;

const CLIENT: &str = concat!(env!("CARGO_CRATE_NAME"), "::");
const ENTRY: &str = concat!(env!("CARGO_CRATE_NAME"), "::error::guarded");
const STANDARD_LIBRARY: [&str; 3] = ["library/core/", "library/std/", "library/alloc/"];

#[derive(Clone)]
pub struct Locator {
    /// The adapter's module, which is no part of the library.
    glue: String,
    /// The trainer's or the processor's type.
    subject: &'static str,
}

impl Locator {
    pub fn new<Adapter, Subject>() -> Self {
        let module = path_of::<Adapter>().rsplit_once("::").map_or("", |(module, _)| module);
        Self { glue: format!("{module}::"), subject: path_of::<Subject>() }
    }

    /// The innermost line of the subject on the stack; failing that, of the library.
    ///
    /// A backtrace can only be read as text. Without debug information it names no file, and so no line.
    pub fn here(&self) -> Option<String> {
        let text = Backtrace::force_capture().to_string().replace('\\', "/");
        let frames: Vec<_> = text
            .lines()
            .zip(text.lines().skip(1))
            .take_while(|(function, _)| !function.contains(ENTRY))
            .filter_map(|(function, place)| Some((function, place.trim().strip_prefix("at ")?)))
            .filter(|(function, _)| !function.contains(CLIENT) && !function.contains(&self.glue))
            .filter(|(_, place)| {
                place.contains(".rs:") && !STANDARD_LIBRARY.iter().any(|s| place.contains(s))
            })
            .collect();
        let (_, place) =
            frames.iter().find(|(function, _)| function.contains(self.subject)).or(frames.first())?;
        let (file, position) = place.trim_start_matches("./").rsplit_once(".rs:")?;
        Some(format!("{file}.rs:{}", position.split(':').next()?))
    }
}

fn path_of<T>() -> &'static str {
    let name = type_name::<T>();
    name.split_once('<').map_or(name, |(path, _)| path)
}
