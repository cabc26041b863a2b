//! Linux's topology. Containers hide parts of `/sys`, so any file may be missing.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Cpu, CpuGroup, Topology};
use crate::cpu::CpuSet;

fn read<T: FromStr>(path: PathBuf) -> Option<T> {
    // Some kernels count the string's NUL as part of a list.
    fs::read_to_string(path).ok()?.trim_end_matches('\0').trim().parse().ok()
}

fn domain(list: PathBuf) -> Option<CpuGroup> {
    read::<CpuSet>(list)?.first().map(CpuGroup)
}

fn entries(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn isolated_in_sysfs(sys: &Path) -> CpuSet {
    read(sys.join("devices/system/cpu/isolated")).unwrap_or_default()
}

/// Reads the tree at `sys`. If it lists no CPUs, they are the `allowed` ones.
pub fn from_sysfs(sys: &Path, allowed: &CpuSet) -> Topology {
    let root = sys.join("devices/system/cpu");
    let online = read::<CpuSet>(root.join("online")).unwrap_or_default();
    let online: CpuSet = online.iter().chain(allowed.iter()).collect();
    let nodes: Vec<CpuSet> = entries(sys.join("devices/system/node"))
        .filter_map(|node| read(node.join("cpulist")))
        .collect();
    // Intel's hybrid CPUs list their small cores here, and may give all the same capacity.
    let small_cores = read::<CpuSet>(sys.join("devices/cpu_atom/cpus"));
    let cpus = online.iter().map(|id| {
        let cpu = root.join(format!("cpu{}", id.0));
        let last_cache = entries(cpu.join("cache"))
            .filter_map(|cache| Some((read::<u8>(cache.join("level"))?, cache)))
            .max();
        Cpu {
            id,
            core: domain(cpu.join("topology/thread_siblings_list")),
            cache: last_cache.and_then(|(_, cache)| domain(cache.join("shared_cpu_list"))),
            node: nodes.iter().find(|node| node.contains(id)).and_then(CpuSet::first).map(CpuGroup),
            capacity: match &small_cores {
                Some(small) => Some(u32::from(!small.contains(id))),
                None => read(cpu.join("cpu_capacity")),
            },
        }
    });
    let line_size = |id| read(root.join(format!("cpu{id}/cache/index0/coherency_line_size")));
    Topology {
        cpus: cpus.collect(),
        cacheline_bytes: online.first().and_then(|id| line_size(id.0)).filter(|&bytes| bytes > 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::CpuId;

    fn read_tree(files: &[(String, String)], allowed: &str) -> Topology {
        let sys = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = sys.path().join("devices").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, if text.ends_with('\0') { text.clone() } else { format!("{text}\n") })
                .unwrap();
        }
        from_sysfs(sys.path(), &allowed.parse().unwrap())
    }

    /// CPU n and n + 4 share a core; each socket has two cores.
    fn two_sockets() -> Vec<(String, String)> {
        let sockets = ["0-1,4-5", "2-3,6-7"];
        let mut files = vec![("system/cpu/online".into(), "0-7".into())];
        for id in 0..8 {
            let core = format!("{},{}", id % 4, id % 4 + 4);
            let socket = id % 4 / 2;
            let of_cpu = [
                ("topology/thread_siblings_list", &*core),
                ("cache/index0/level", "1"),
                ("cache/index0/shared_cpu_list", &core),
                ("cache/index0/coherency_line_size", "64"),
                ("cache/index3/level", "3"),
                ("cache/index3/shared_cpu_list", sockets[socket]),
            ];
            files.extend(
                of_cpu.map(|(name, text)| (format!("system/cpu/cpu{id}/{name}"), text.into())),
            );
            files.push((format!("system/node/node{socket}/cpulist"), sockets[socket].into()));
        }
        files
    }

    #[test]
    fn two_sockets_with_smt_are_read() {
        let topology = read_tree(&two_sockets(), "0");
        assert_eq!(topology.summary(), "8 CPUs, 4 cores, 2 last-level caches, 2 nodes");
        assert_eq!(topology.cpus[7].core, Some(CpuGroup(CpuId(3))));
        assert_eq!(topology.cpus[7].cache, Some(CpuGroup(CpuId(2))));
        assert_eq!(topology.cacheline_bytes, Some(64));
    }

    #[test]
    fn small_cores_have_less_capacity() {
        let mut files = two_sockets();
        files.push(("cpu_atom/cpus".into(), "3,7".into()));
        let topology = read_tree(&files, "0");
        assert!(topology.cpus[3].capacity < topology.cpus[2].capacity);
        assert!(topology.summary().ends_with("2 core types"));
    }

    #[test]
    fn capacities_that_differ_a_little_are_one_type() {
        let mut files = two_sockets();
        let capacities = [718, 731, 718, 731, 997, 1017, 1024, 1024].iter().enumerate();
        files.extend(
            capacities.map(|(id, n)| (format!("system/cpu/cpu{id}/cpu_capacity"), n.to_string())),
        );
        let types = read_tree(&files, "0").core_types();
        assert_eq!(types.iter().map(ToString::to_string).collect::<Vec<_>>(), ["4-7", "0-3"]);
    }

    #[test]
    fn lists_may_end_in_nul() {
        let ended: Vec<_> =
            two_sockets().into_iter().map(|(name, text)| (name, text + "\n\0")).collect();
        assert_eq!(read_tree(&ended, "0"), read_tree(&two_sockets(), "0"));
    }

    #[test]
    fn node_0_may_be_offline_or_empty() {
        let mut files = two_sockets();
        for (name, _) in files.iter_mut() {
            *name = name.replace("node0", "node8");
        }
        assert_eq!(read_tree(&files, "0"), read_tree(&two_sockets(), "0"));
        files.push(("system/node/node0/cpulist".into(), String::new()));
        assert_eq!(read_tree(&files, "0"), read_tree(&two_sockets(), "0"));
    }

    #[test]
    fn what_is_missing_or_garbled_is_unknown() {
        let mut files = two_sockets();
        files.retain(|(name, _)| !name.contains("cpu5/cache"));
        files.push(("system/cpu/cpu1/topology/thread_siblings_list".into(), "?".into()));
        assert_eq!(read_tree(&files, "0").summary(), "8 CPUs, 2 nodes");
    }

    #[test]
    fn without_sys_the_allowed_cpus_remain() {
        let cpus = [0, 2, 1500].map(|id| Cpu::unknown(CpuId(id)));
        assert_eq!(read_tree(&[], "0,2,1500").cpus, cpus);
    }
}
