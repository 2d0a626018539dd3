//! Asks Linux how much memory this process may use.

use std::fs;
use std::path::Path;

pub(crate) fn of_this_process() -> Option<usize> {
    lowest_limit(|path| fs::read_to_string(path).ok())
}

fn lowest_limit(read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let machine = read(Path::new("/proc/meminfo")).and_then(|meminfo| total_memory(&meminfo));
    let memberships = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
    memberships.lines().filter_map(|membership| cgroup_limit(membership, &read)).chain(machine).min()
}

fn total_memory(meminfo: &str) -> Option<usize> {
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    total.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)
}

/// Every ancestor's limit binds too. In a container only the root may be visible, and it is the container's own group.
fn cgroup_limit(membership: &str, read: impl Fn(&Path) -> Option<String>) -> Option<usize> {
    let (controllers, group) = membership.split_once(':')?.1.split_once(':')?;
    let (mount, file) = match controllers {
        "" => ("/sys/fs/cgroup", "memory.max"),
        _ if controllers.split(',').any(|name| name == "memory") => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit_of = |group: &Path| read(&Path::new(mount).join(group).join(file))?.trim().parse().ok();
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMINFO: (&str, &str) = ("/proc/meminfo", "MemTotal:        8000 kB\nMemFree:  10 kB\n");

    fn limit_with(files: &[(&str, &str)]) -> Option<usize> {
        lowest_limit(|path| files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| text.to_string()))
    }

    #[test]
    fn an_ancestor_limits_a_version_2_group() {
        let files = [
            MEMINFO,
            ("/proc/self/cgroup", "0::/pods/shoal\n"),
            ("/sys/fs/cgroup/pods/shoal/memory.max", "max\n"),
            ("/sys/fs/cgroup/pods/memory.max", "5000\n"),
        ];
        assert_eq!(limit_with(&files), Some(5000));
    }

    #[test]
    fn a_version_1_container_sees_its_group_as_the_root() {
        let files = [
            MEMINFO,
            ("/proc/self/cgroup", "5:cpu:/docker/1f\n4:memory:/docker/1f\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n"),
        ];
        assert_eq!(limit_with(&files), Some(7000));
    }

    #[test]
    fn without_a_group_the_machine_is_the_limit() {
        assert_eq!(limit_with(&[MEMINFO]), Some(8_192_000));
        assert_eq!(limit_with(&[]), None);
    }
}
