return RlConformance.Suite.Serve("Port", "0.1.0", new Port.PortAdapter());
