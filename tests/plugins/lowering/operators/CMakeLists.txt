gearshift_test(shape_functions_test
  SOURCES shape_functions_test.cpp written_node.cpp
  LIBRARIES lowering_operators test_heap_counter)
