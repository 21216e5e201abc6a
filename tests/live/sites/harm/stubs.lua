return { commands = { ["echo long"] = "batch\n" } }
