from bayesreg.command import main

raise SystemExit(main())
