//! `waitbench completions` and `waitbench man`

use anyhow::Result;

use clap_complete::Shell;
use clap_mangen::Man;

use super::output;

pub fn completions(shell: Shell, mut command: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "waitbench", &mut script);
    output::print(script)
}

/// One page, with a section for each command.
pub fn page(command: clap::Command) -> Result<()> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    for command in command.get_subcommands() {
        let man = Man::new(command.clone());
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8(section)?.replace(".SH ", ".SS ");
        page.extend(
            format!(
                ".SH \"WAITBENCH {}\"\n{section}{}",
                command.get_name().to_uppercase(),
                verbatim(command)
            )
            .bytes(),
        );
    }
    page.extend(format!(".SH NOTES\n{}", verbatim(&command)).bytes());
    output::print(page)
}

fn verbatim(command: &clap::Command) -> String {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    format!(
        ".PP\n.nf\n{}\n.fi\n",
        text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq")
    )
}
