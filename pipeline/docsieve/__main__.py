from docsieve.cli import main

raise SystemExit(main())
