gearshift_builtin_plugin(hybrid
  SOURCES
    async_run.cpp
    build.cpp
    fork_safety.cpp
    graph.cpp
    janitor.cpp
    manager.cpp
    options/graph_options.cpp
    options/shape_plan.cpp
    options/shape_syntax.cpp
    options/symbolic_gears.cpp
    options/tokens.cpp
    program.cpp
    router.cpp
    shape_table.cpp
    workers.cpp
  LIBRARIES Threads::Threads)
