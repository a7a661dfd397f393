from snug_command import main

main()
