//! The options of SPANK plugins that many sites have.

/// Long names without dashes. One that needs a value ends in `=`.
const WELL_KNOWN: [(&str, &str); 5] = [
    (
        "pyxis",
        "container-image= container-mounts= container-workdir= container-name= container-save= container-env= \
         container-mount-home no-container-mount-home container-remap-root no-container-remap-root \
         container-entrypoint no-container-entrypoint container-entrypoint-log container-writable container-readonly",
    ),
    ("Shifter", "image= volume= module="),
    ("uenv", "uenv= view= uenv-file= uenv-mount="),
    ("HyperPod", "auto-resume="),
    ("Singularity", "singularity-container= singularity-bind= singularity-args="),
];

/// Each option with its plugin.
pub fn well_known() -> impl Iterator<Item = (&'static str, &'static str)> {
    WELL_KNOWN
        .into_iter()
        .flat_map(|(plugin, options)| options.split(' ').map(move |option| (plugin, option)))
}

pub fn owner(name: &str) -> Option<&'static str> {
    well_known().find(|(_, option)| option.trim_end_matches('=') == name).map(|(plugin, _)| plugin)
}
