#[global_allocator]
static ALLOCATOR: sfit::cli::Recycler = sfit::cli::Recycler;

fn main() -> std::process::ExitCode {
    sfit::cli::main()
}
