//! The data directory that every trial starts from. It is made when first needed.

use std::fs;
use std::path::{Path, PathBuf};

use platform::{NameCall, Result};

use super::cluster::{Cluster, ROLE};
use super::server::Server;

/// The data directory with the tables at this scale, and with what the user's setup has added.
pub fn at_scale(cluster: &Cluster<'_>, scale: usize) -> Result<PathBuf> {
    let template = cluster.home.join(format!("scale-{scale}"));
    let unfinished = cluster.home.join("unfinished");
    if !template.exists() {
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
        fill(cluster, &unfinished, scale)?;
        fs::rename(&unfinished, &template).in_call("rename")?;
    }
    Ok(template)
}

fn fill(cluster: &Cluster<'_>, data: &Path, scale: usize) -> Result<()> {
    let server = Server::alone(cluster, data)?;
    let mut pgbench = server.client("pgbench");
    pgbench.args(["--initialize", "--quiet", "--scale", &scale.to_string()]);
    cluster.start("pgbench", &mut pgbench)?.finish("pgbench could not make its tables")?;
    if let Some(setup) = &cluster.choice.setup {
        let mut psql = server.client("psql");
        psql.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file"])
            .arg(cluster.write("setup.sql", setup)?);
        cluster.start("psql", &mut psql)?.finish("the SQL of --pg-setup failed")?;
    }
    server.stop()
}
