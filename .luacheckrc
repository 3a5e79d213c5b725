std = "ngx_lua"
files["loadtest"] = { std = "luajit", read_globals = { "wrk" }, globals = { "init", "request", "done" } }
