- id: sfit-lint
  name: sfit lint
  description: Check the directives of Slurm batch scripts. Builds sfit, which needs Rust and a C compiler.
  entry: sfit lint
  language: rust
  files: \.(sbatch|slurm|sb|sl)$

- id: sfit-lint-system
  name: sfit lint
  description: Check the directives of Slurm batch scripts, with the sfit that is on PATH.
  entry: sfit lint
  language: system
  files: \.(sbatch|slurm|sb|sl)$
