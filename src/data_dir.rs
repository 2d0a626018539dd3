//! The data directories. Each has `lock`, `node` (the node's id) and `volume/`, and the cluster state: a lone server's
//! first in `metastore/`, and each of a data node's in `mirror/`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shoal_disk::{Disk, Format, Lock, RealDisk};
use shoal_model::{Error, ErrorKind, NodeId, Result};

const NODE_FILE: Format = Format { name: "node id", magic: *b"SHOALNOD", version: 1 };
const METASTORE: &str = "metastore";
const MIRROR: &str = "mirror";

/// No other process can open the directories while this is held.
pub struct DataDirs {
    pub node: NodeId,
    dirs: Vec<(PathBuf, Lock)>,
}

impl DataDirs {
    /// The first directory holds the metadata, so none may be missing.
    pub fn of_lone_server(paths: &[PathBuf]) -> Result<Self> {
        refuse_any_with(paths, MIRROR, "a data node of a cluster. Start it with `shoal data`")?;
        refuse_any_with(paths.get(1..).unwrap_or_default(), METASTORE, "a lone server as its first. Name it first")?;
        Self::identify(
            paths.iter().map(|path| lock(path).map_err(|error| unusable(path, &error))).collect::<Result<_>>()?,
        )
    }

    /// A volume that has failed is left out, since the other copies of its shards take over.
    pub fn of_data_node(paths: &[PathBuf]) -> Result<Self> {
        refuse_any_with(paths, METASTORE, "a lone server. Start it with `shoal serve`")?;
        let mut dirs = Vec::new();
        for (path, left) in paths.iter().zip((0..paths.len()).rev()) {
            match lock(path) {
                Ok(dir) => dirs.push(dir),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock || (left == 0 && dirs.is_empty()) => {
                    return Err(unusable(path, &error));
                }
                Err(error) => tracing::error!("{}; going on without it", unusable(path, &error)),
            }
        }
        Self::identify(dirs)
    }

    pub fn metastore(&self) -> PathBuf {
        self.dirs[0].0.join(METASTORE)
    }

    /// Of cold segments.
    pub fn cache(&self) -> PathBuf {
        self.dirs[0].0.join("cache")
    }

    pub fn volumes(&self) -> Vec<(Arc<dyn Disk>, PathBuf)> {
        self.in_each(Path::new("volume"))
    }

    pub fn mirrors(&self) -> Vec<(Arc<dyn Disk>, PathBuf)> {
        self.in_each(&Path::new(MIRROR).join("state"))
    }

    fn in_each(&self, name: &Path) -> Vec<(Arc<dyn Disk>, PathBuf)> {
        self.dirs.iter().map(|(dir, _)| (Arc::new(RealDisk) as _, dir.join(name))).collect()
    }

    /// Every directory has the id, so that the node outlives any of them.
    fn identify(dirs: Vec<(PathBuf, Lock)>) -> Result<Self> {
        let stored = dirs.iter().map(|(dir, _)| Ok((dir, read_id(&dir.join("node"))?))).collect::<Result<Vec<_>>>()?;
        let node = stored.iter().find_map(|(_, id)| *id).unwrap_or_else(NodeId::random);
        if let Some((dir, _)) = stored.iter().find(|(_, id)| id.is_some_and(|id| id != node)) {
            let reason = format!("the data directory {} is of another node than those before it", dir.display());
            return Err(Error::new(ErrorKind::Settings, reason));
        }
        for (dir, _) in stored.iter().filter(|(_, id)| id.is_none()) {
            NODE_FILE.write(&RealDisk, &dir.join("node"), &node.0)?;
        }
        Ok(Self { node, dirs })
    }
}

fn lock(dir: &Path) -> io::Result<(PathBuf, Lock)> {
    RealDisk.create_dir_all(dir)?;
    Ok((dir.to_owned(), RealDisk.lock(&dir.join("lock"))?))
}

fn unusable(dir: &Path, error: &io::Error) -> Error {
    let dir = dir.display();
    let reason = match error.kind() {
        io::ErrorKind::WouldBlock => format!(
            "the data directory {dir} is locked: it is in use by another Shoal process. Stop that one, or choose \
             another directory with --data"
        ),
        _ => format!("cannot use {dir} as a data directory: {error}"),
    };
    Error::new(ErrorKind::Io, reason)
}

fn refuse_any_with(dirs: &[PathBuf], entry: &str, owner: &str) -> Result<()> {
    let Some(dir) = dirs.iter().find(|dir| dir.join(entry).exists()) else { return Ok(()) };
    Err(Error::new(ErrorKind::Settings, format!("the data directory {} belongs to {owner}", dir.display())))
}

fn read_id(path: &Path) -> Result<Option<NodeId>> {
    let parse =
        |stored: Vec<u8>| stored.try_into().map_err(|_| Error::corrupt(format!("{} holds no id", path.display())));
    Ok(NODE_FILE.read(&RealDisk, path)?.map(parse).transpose()?.map(NodeId))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_at_a_time_finds_the_same_node_id_in_any_directory() {
        let parent = tempfile::tempdir().unwrap();
        let [a, b, blank, other, failed] = ["new/a", "b", "blank", "other", "file/d"].map(|it| parent.path().join(it));
        let refusal = |dirs: &[PathBuf]| DataDirs::of_data_node(dirs).err().unwrap().to_string();
        let first = DataDirs::of_lone_server(&[a.clone(), b.clone()]).unwrap();
        assert!(refusal(&[blank.clone(), a.clone()]).contains(&format!("{} is locked", a.display())));
        let id = first.node;
        std::fs::create_dir(first.metastore()).unwrap();
        drop(first);
        assert!(refusal(&[a]).contains("belongs to a lone server"));

        std::fs::write(parent.path().join("file"), "").unwrap();
        let second = DataDirs::of_data_node(&[failed.clone(), blank, b.clone()]).unwrap();
        assert_eq!((second.node, second.volumes().len()), (id, 2));
        drop((second, DataDirs::of_data_node(std::slice::from_ref(&other)).unwrap()));
        assert!(refusal(&[b, other]).contains("of another node"));
        assert!(refusal(&[failed]).contains("cannot use"));
    }
}
