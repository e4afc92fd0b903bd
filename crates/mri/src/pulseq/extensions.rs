//! `[EXTENSIONS]`: linked lists of further events. Rotations are applied, and the other kinds are skipped.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rows::{File, Library, about, whole};
use crate::error::ensure;
use crate::input::{Warnings, quoted};
use crate::{Result, Rotation};

pub(super) const ROTATIONS: &str = "ROTATIONS";

type Rotations = Library<Arc<Rotation>>;

/// One entry of a list.
struct Link {
    line: usize,
    kind: usize,
    event: usize,
    next: usize,
}

pub(super) struct Extensions<'a> {
    file: &'a File<'a>,
    links: Library<Link>,
    /// For each kind its rotations, or nothing if it is skipped.
    kinds: Library<Option<Rotations>>,
    /// The rotation in the list from each link that has been followed.
    resolved: FxHashMap<usize, Option<Arc<Rotation>>>,
}

impl<'a> Extensions<'a> {
    pub fn read(file: &'a File<'a>, warnings: &mut Warnings) -> Result<Extensions<'a>> {
        let mut links = Library::new("extension list", "[EXTENSIONS]");
        let mut kinds: Vec<(usize, usize, Option<Rotations>)> = Vec::new();
        file.each_row("EXTENSIONS", |row| match kinds.last_mut() {
            _ if row.starts_with("extension") => {
                let fields = row.fields("extension name type")?;
                let name = fields.word("name").unwrap_or_default();
                let rotations =
                    name.eq_ignore_ascii_case(ROTATIONS).then(|| Library::new("rotation", "extension ROTATIONS"));
                if rotations.is_none() {
                    warnings.add(
                        Some(row.line),
                        format!("the extension {} is not simulated, and is skipped", quoted(name)),
                    );
                }
                kinds.push((fields.whole("type")?, row.line, rotations));
                Ok(())
            }
            None => {
                let fields = row.fields("id type ref next_id")?;
                let (kind, event, next) = (fields.whole("type")?, fields.whole("ref")?, fields.whole("next_id")?);
                links.define(fields.whole("id")?, row.line, Link { line: row.line, kind, event, next })
            }
            Some((_, _, Some(rotations))) => {
                let fields = row.fields("id w x y z")?;
                let quaternion = [fields.number("w")?, fields.number("x")?, fields.number("y")?, fields.number("z")?];
                rotations.define(fields.whole("id")?, row.line, Arc::new(Rotation::from_quaternion(quaternion)?))
            }
            Some((_, _, None)) => whole("id", row.words().next().unwrap_or_default()).map(drop),
        })?;
        let mut library = Library::new("extension type", "[EXTENSIONS]");
        for (id, line, rotations) in kinds {
            library.define(id, line, rotations).map_err(|error| file.blame(line, error))?;
        }
        Ok(Extensions { file, links, kinds: library, resolved: [(0, None)].into_iter().collect() })
    }

    /// The rotation in the list that starts here, if it has one.
    pub fn rotation(&mut self, first: usize) -> Result<Option<Arc<Rotation>>> {
        let file = self.file;
        let (mut path, mut id): (Vec<(usize, &Link)>, _) = (Vec::new(), first);
        while !self.resolved.contains_key(&id) {
            let link = self.links.get(id, file).map_err(|error| match path.last() {
                Some(&(from, link)) => file.blame(link.line, about("extension list", from)(error)),
                None => error,
            })?;
            if path.len() == self.links.len() {
                return Err(file.error(link.line, format!("extension list {id} leads back to itself")));
            }
            path.push((id, link));
            id = link.next;
        }
        let mut found = self.resolved[&id].clone();
        for (id, link) in path.into_iter().rev() {
            found = self
                .with_link(link, found)
                .map_err(|error| file.blame(link.line, about("extension list", id)(error)))?;
            self.resolved.insert(id, found.clone());
        }
        Ok(found)
    }

    fn with_link(&self, link: &Link, later: Option<Arc<Rotation>>) -> Result<Option<Arc<Rotation>>> {
        let Some(rotations) = self.kinds.get(link.kind, self.file)? else { return Ok(later) };
        ensure!(later.is_none(), "a block can have only one rotation");
        Ok(Some(rotations.get(link.event, self.file)?.clone()))
    }
}
