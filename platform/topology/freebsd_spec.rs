//! FreeBSD's topology: the nested groups of `kern.sched.topology_spec`.

use roxmltree::{Document, Node};

use super::{Cpu, CpuGroup};
use crate::cpu::{CpuId, CpuSet};

struct Group {
    cpus: CpuSet,
    cache_level: u8,
    flags: Vec<String>,
}

impl Group {
    fn parse(group: Node<'_, '_>) -> Option<Self> {
        let child = |name| group.children().find(|child| child.has_tag_name(name));
        let flags = child("flags").into_iter().flat_map(|flags| flags.children());
        Some(Self {
            cpus: child("cpu")?.text()?.parse().ok()?,
            cache_level: group.attribute("cache-level")?.parse().ok()?,
            flags: flags.filter_map(|flag| flag.attribute("name")).map(String::from).collect(),
        })
    }
}

/// Gives `None` if the text is not such a description.
pub fn from_freebsd_spec(xml: &str) -> Option<Vec<Cpu>> {
    let document = Document::parse(xml).ok()?;
    let groups = document.descendants().filter(|node| node.has_tag_name("group"));
    let groups: Vec<Group> = groups.map(Group::parse).collect::<Option<_>>()?;
    let describe = |id: CpuId| {
        let own = || groups.iter().filter(move |group| group.cpus.contains(id));
        let domain = |group: &Group| group.cpus.first().map(CpuGroup);
        let flagged = |flag| own().rfind(|group| group.flags.iter().any(|name| name == flag));
        let cached = own().filter(|group| group.cache_level > 0);
        Cpu {
            id,
            // A core with one thread has no group of its own.
            core: flagged("THREAD").map_or(Some(CpuGroup(id)), domain),
            cache: cached.max_by_key(|group| group.cache_level).and_then(domain),
            node: flagged("NODE").and_then(domain),
            capacity: None,
        }
    };
    Some(groups.first()?.cpus.iter().map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_become_cores_caches_and_nodes() {
        let spec = r#"<groups><group level="1" cache-level="0">
            <cpu count="4" mask="f,0">0, 1, 2, 3</cpu><children>
            <group level="2" cache-level="3"><cpu count="2" mask="3,0">0, 1</cpu>
              <flags><flag name="NODE">NUMA node</flag></flags><children>
              <group level="3" cache-level="2"><cpu count="2" mask="3,0">0, 1</cpu>
                <flags><flag name="THREAD">THREAD group</flag><flag name="SMT">SMT group</flag></flags>
              </group></children></group>
            <group level="2" cache-level="3"><cpu count="2" mask="c,0">2, 3</cpu>
              <flags><flag name="NODE">NUMA node</flag></flags></group>
            </children></group></groups>"#;
        let cpus = from_freebsd_spec(spec).unwrap();
        let names = |cpu: &Cpu| [cpu.core, cpu.cache, cpu.node].map(|domain| domain.unwrap().0.0);
        let expected = [[0, 0, 0], [0, 0, 0], [2, 2, 2], [3, 2, 2]];
        assert_eq!(cpus.iter().map(names).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn other_text_is_no_topology() {
        assert_eq!(from_freebsd_spec("<groups/>"), None);
        assert_eq!(from_freebsd_spec("4BSD"), None);
    }
}
