target_link_libraries(wm-bench PRIVATE workmem_lists)
