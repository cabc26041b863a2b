//! The data directory that every trial starts from. It is made when first needed.
//!
//! A user's setup may make other tables each time that it runs. So a side copies those of an
//! earlier one, if that is on the same machine and would have made the same cluster.

use std::fs;
use std::path::{Path, PathBuf};

use platform::{NameCall, Result};

use super::cluster::{Cluster, HOME, ROLE};
use super::server::Server;

/// A patch often changes the catalog and leaves its version alone.
const LAYOUT: &str = "SELECT pg_control_version, catalog_version_no, init.*, (SELECT count(*) FROM pg_attribute), \
                      (SELECT md5(string_agg(proname || prosrc, '' ORDER BY oid)) FROM pg_proc) \
                      FROM pg_control_system(), pg_control_init() init";

fn layout_name(scale: usize) -> String {
    format!("layout-{scale}")
}

fn directory(scratch: &Path, scale: usize) -> PathBuf {
    scratch.join(HOME).join(format!("scale-{scale}"))
}

/// The directory of an earlier side whose tables this one shares.
pub fn twin(cluster: &Cluster<'_>, scale: usize) -> Option<PathBuf> {
    cluster.choice.setup.as_ref()?;
    let layout = |scratch: &Path| fs::read(scratch.join(layout_name(scale))).ok();
    let own = layout(cluster.scratch)?;
    let mut earlier = cluster.earlier_sides.iter();
    earlier
        .find(|scratch| layout(scratch).as_ref() == Some(&own))
        .map(|scratch| directory(scratch, scale))
}

/// The data directory with the tables at this scale, and with what the user's setup has added.
pub fn at_scale(cluster: &Cluster<'_>, scale: usize) -> Result<PathBuf> {
    let template = directory(cluster.scratch, scale);
    if template.exists() {
        return Ok(template);
    }
    let unfinished = cluster.home.join("unfinished");
    let _ = fs::remove_dir_all(&unfinished);
    let mut initdb = cluster.command("initdb");
    // A socket needs no password, since only its owner can reach it.
    initdb.args([
        "--no-sync",
        "--auth-local=trust",
        "--auth-host=scram-sha-256",
        "--username",
        ROLE,
    ]);
    initdb.arg("--pwfile").arg(cluster.scratch.join("password")).arg(&unfinished);
    // This zone needs no file, which a guest would lack.
    cluster.start("initdb", initdb.env("TZ", "GMT"))?.finish("initdb failed")?;
    let mut server = Server::alone(cluster, &unfinished)?;
    cluster.write(&layout_name(scale), &server.monitor()?.query(LAYOUT)?.concat().join(" "))?;
    if let Some(twin) = twin(cluster, scale) {
        server.stop()?;
        server = Server::alone(cluster, &cluster.copy_of(&twin, "unfinished")?)?;
        server.monitor()?.query(&format!("ALTER ROLE {ROLE} PASSWORD '{}'", cluster.password))?;
    } else {
        fill(&server, scale)?;
    }
    server.stop()?;
    fs::rename(&unfinished, &template).in_call("rename")?;
    Ok(template)
}

fn fill(server: &Server<'_>, scale: usize) -> Result<()> {
    let cluster = server.cluster;
    let mut pgbench = server.client("pgbench");
    pgbench.args(["--initialize", "--quiet", "--scale", &scale.to_string()]);
    cluster.start("pgbench", &mut pgbench)?.finish("pgbench could not make its tables")?;
    if let Some(setup) = &cluster.choice.setup {
        let mut psql = server.client("psql");
        psql.args([
            "--no-psqlrc",
            "--quiet",
            "--set=ON_ERROR_STOP=1",
            "--command=SELECT setseed(0)",
            "--file",
        ])
        .arg(cluster.write("setup.sql", setup)?);
        cluster.start("psql", &mut psql)?.finish("the SQL of --pg-setup failed")?;
    }
    Ok(())
}
