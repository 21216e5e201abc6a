fn main() -> std::process::ExitCode {
    sfit::cli::main()
}
