//! Lines as rows of cells under a header.

use std::fmt::Display;

use csv_core::{ReadRecordResult, ReaderBuilder};

use crate::error::Problem;
use crate::input::{Input, MAX_LINE_BYTES};

const MAX_COLUMNS: usize = 1024;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// Where a table's header is and what separates its cells.
#[derive(Clone, Copy)]
pub struct Header {
    /// How many lines that hold anything come before it.
    titles: usize,
    separator: u8,
}

/// Finds the first line that has the most of the `known` column names, and at least two if there are several.
pub fn find_header(head: &[u8], known: &[&str]) -> Option<Header> {
    let lines = head.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let candidates =
        lines.enumerate().filter(|(_, line)| !line.starts_with(b"#")).flat_map(|(titles, line)| {
            SEPARATORS.map(|separator| {
                let has = |name: &str| {
                    let mut cells = line.split(|&byte| byte == separator).map(String::from_utf8_lossy);
                    cells.any(|cell| cell.trim_matches([' ', '\t', '"']).eq_ignore_ascii_case(name))
                };
                (known.iter().filter(|name| !has(name)).count(), Header { titles, separator })
            })
        });
    let (missing, header) = candidates.min_by_key(|&(missing, _)| missing)?;
    (missing + known.len().clamp(1, 2) <= known.len()).then_some(header)
}

/// A table that is read one row at a time.
pub struct Table {
    input: Input,
    parser: csv_core::Reader,
    /// The header's cells. One that is empty stands over a column that must be empty too.
    pub columns: Vec<String>,
    pub separator: u8,
    /// The line on which the latest row begins; at first, the header's.
    pub line: u32,
    text: Vec<u8>,
    ends: Vec<usize>,
}

/// One row, with a cell for each named column.
pub struct Row<'a> {
    pub line: u32,
    columns: &'a [String],
    text: &'a str,
    ends: &'a [usize],
}

impl Table {
    pub fn new(mut input: Input, Header { mut titles, separator }: Header) -> Result<Self, Problem> {
        while titles > 0
            && let Some((_, line)) = input.next_line()?
        {
            titles -= usize::from(!line.is_empty());
        }
        let parser = ReaderBuilder::new().delimiter(separator).build();
        let (text, ends) = (vec![0; MAX_LINE_BYTES + 1], vec![0; MAX_COLUMNS]);
        let mut table = Self { input, parser, columns: Vec::new(), separator, line: 0, text, ends };
        let cells = table.next_record()?.unwrap_or_default();
        let header = table.row(cells)?;
        table.columns = (0..cells).map(|place| header.cell(place).to_owned()).collect();
        for (place, name) in table.columns.iter().enumerate() {
            if !name.is_empty() && table.columns[..place].iter().any(|other| other.eq_ignore_ascii_case(name))
            {
                return Err(Problem::in_cell(table.line, place, name, "the header has this column twice"));
            }
        }
        Ok(table)
    }

    /// The start of the file.
    pub fn head(&self) -> &[u8] {
        self.input.head()
    }

    /// Calls `each` on every row that holds anything, other than repeats of the header.
    pub fn for_each(mut self, mut each: impl FnMut(&Row) -> Result<(), Problem>) -> Result<(), Problem> {
        let width = self.columns.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        while let Some(cells) = self.next_record()? {
            let row = self.row(cells)?;
            let name = |place: usize| self.columns.get(place).map_or("", String::as_str);
            let mut filled = (0..cells).filter(|&place| !row.cell(place).is_empty());
            if filled.clone().all(|place| row.cell(place) == name(place)) {
                continue;
            }
            if cells < width {
                let cause = format!("the row has {cells} cells and the header has {width}");
                return Err(Problem::from(cause).and(&row.other_separator(self.separator)).on_line(row.line));
            }
            if let Some(place) = filled.find(|&place| name(place).is_empty()) {
                let cause = format!("{:?} stands under no column of the header", row.cell(place));
                return Err(Problem::in_cell(row.line, place, "unnamed", cause));
            }
            each(&row)?;
        }
        Ok(())
    }

    /// Fills `text` and `ends`, and gives the number of cells. The parser gets whole lines so that their numbers
    /// stay exact.
    fn next_record(&mut self) -> Result<Option<usize>, Problem> {
        let (mut bytes, mut cells, mut open) = (0, 0, false);
        while let Some((number, line)) = self.input.next_line()? {
            if !open && (line.is_empty() || line.starts_with(b"#") && !line.contains(&self.separator)) {
                continue;
            }
            if !open {
                (self.line, open) = (number, true);
            }
            // An empty piece would tell the parser that the file has ended.
            for piece in [line, b"\n"].into_iter().filter(|piece| !piece.is_empty()) {
                let (result, _, written, ended) =
                    self.parser.read_record(piece, &mut self.text[bytes..], &mut self.ends[cells..]);
                (bytes, cells) = (bytes + written, cells + ended);
                let cause = match result {
                    ReadRecordResult::InputEmpty => continue,
                    ReadRecordResult::Record | ReadRecordResult::End => return Ok(Some(cells)),
                    ReadRecordResult::OutputFull => "a quote is not closed within the limit of 1 MiB".into(),
                    ReadRecordResult::OutputEndsFull => {
                        format!("more than the limit of {MAX_COLUMNS} columns")
                    }
                };
                return Err(Problem::from(cause).on_line(self.line));
            }
        }
        if open { Err(Problem::from("a quote is never closed").on_line(self.line)) } else { Ok(None) }
    }

    fn row(&self, cells: usize) -> Result<Row<'_>, Problem> {
        let ends = &self.ends[..cells];
        let text = str::from_utf8(&self.text[..ends.last().copied().unwrap_or_default()]).ok();
        match text.filter(|text| ends.iter().all(|&end| text.is_char_boundary(end))) {
            Some(text) => Ok(Row { line: self.line, columns: &self.columns, text, ends }),
            None => Err(Problem::from("the text is not UTF-8; save the file as UTF-8").on_line(self.line)),
        }
    }
}

impl<'a> Row<'a> {
    /// The cell at `place`, without the space around it.
    pub fn cell(&self, place: usize) -> &'a str {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.text[start..self.ends[place]].trim()
    }

    /// Reads the cell at `place`. A failure names the line and the column.
    pub fn parse<T, E: Display>(
        &self,
        place: usize,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<T, Problem> {
        read(self.cell(place)).map_err(|cause| self.fault(place, cause))
    }

    /// A fault in the cell at `place`.
    pub fn fault(&self, place: usize, cause: impl Display) -> Problem {
        Problem::in_cell(self.line, place, &self.columns[place], cause)
    }

    /// Advice for a row that is too short because another separator splits it.
    fn other_separator(&self, used: u8) -> String {
        let splits = |&other: &u8| {
            other != used && self.text.bytes().filter(|&byte| byte == other).count() >= self.columns.len() / 2
        };
        SEPARATORS.into_iter().find(splits).map_or_else(String::new, |other| {
            let [used, other] = [used, other].map(char::from);
            format!("; the separator is ambiguous, as the header has {used:?} and this row has {other:?}")
        })
    }

    /// The same for a column that may be missing and a cell that may be empty.
    pub fn optional<T, E: Display>(
        &self,
        place: Option<usize>,
        read: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<Option<T>, Problem> {
        place.filter(|&place| !self.cell(place).is_empty()).map(|place| self.parse(place, read)).transpose()
    }
}
