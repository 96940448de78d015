import org.apache.jackrabbit.oak.api.PropertyState;
import org.apache.jackrabbit.oak.api.Type;
import org.apache.jackrabbit.oak.spi.commit.CommitInfo;
import org.apache.jackrabbit.oak.spi.commit.EmptyHook;
import org.apache.jackrabbit.oak.spi.state.*;

/** Large trees, written below JCR, which would take minutes over them. */
class Bulk {
  static NodeBuilder add(NodeBuilder parent, String name) {
    return parent.child(name).setProperty("jcr:primaryType", "oak:Unstructured", Type.NAME);
  }

  static void siblings(NodeStore store, int count) throws Exception {
    NodeBuilder root = store.getRoot().builder();
    NodeBuilder parent = add(root.child("content"), "siblings");
    for (int index = 0; index < count; index++) add(parent, "n" + index).setProperty("index", (long) index);
    store.merge(root, EmptyHook.INSTANCE, CommitInfo.EMPTY);
  }

  /** A hundred children a level, each leaf with five properties. */
  static void tree(NodeStore store, int leaves) throws Exception {
    for (int first = 0; first < leaves; first += 10000) {
      NodeBuilder root = store.getRoot().builder();
      NodeBuilder section = add(add(root, "content"), "section" + first);
      for (int index = first; index < Math.min(leaves, first + 10000); index++)
        add(add(section, "page" + index / 100), "item" + index)
            .setProperty("jcr:title", "The title of item " + index)
            .setProperty("resourceType", "site/components/text")
            .setProperty("position", (long) index)
            .setProperty("jcr:lastModified", "2030-01-31T18:00:00.000+01:00", Type.DATE)
            .setProperty("tags", java.util.Arrays.asList("tag" + index % 50, "all"), Type.STRINGS);
      store.merge(root, EmptyHook.INSTANCE, CommitInfo.EMPTY);
    }
  }

  /** Reads every value, and prints how many nodes it saw in how long. */
  static void walk(NodeState top) {
    long started = System.nanoTime();
    long nodes = count(top);
    System.out.println("{\"nodes\":" + nodes + ",\"seconds\":" + (System.nanoTime() - started) / 1e9 + "}");
  }

  static long count(NodeState node) {
    long nodes = 1;
    for (PropertyState property : node.getProperties())
      for (int index = 0; index < property.count(); index++) property.getValue(Type.STRING, index);
    for (ChildNodeEntry child : node.getChildNodeEntries()) {
      child.getName();
      nodes += count(child.getNodeState());
    }
    return nodes;
  }
}
