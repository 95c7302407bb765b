using RlConformance;
using RlReference.Conformance;

return Suite.Serve("RlReference", "0.1.0", new ReferenceAdapter(), new CancellationAdapter());
